package lab

import (
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// Mirror is the only way for test hosts to get packages: a proxy to the sources that their image was built from.
type Mirror struct {
	URL string
	// While Down is set, it answers as a gateway that is not there yet.
	Down   atomic.Bool
	server *http.Server
}

// ServeMirror starts a Mirror for an image that has been built.
func ServeMirror(listener net.Listener, image *Image) (*Mirror, error) {
	sources, err := os.ReadFile(filepath.Join(image.root(), "etc/apt/sources.list"))
	if err != nil {
		return nil, err
	}
	mirror := &Mirror{URL: "http://" + listener.Addr().String()}
	proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}
	mirror.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch {
		case !strings.Contains(string(sources), " http://"+request.URL.Host+"/"):
			http.Error(response, "not a package source", http.StatusForbidden)
		case mirror.Down.Load():
			http.Error(response, "no way out yet", http.StatusBadGateway)
		default:
			proxy.ServeHTTP(response, request)
		}
	})}
	go func() { _ = mirror.server.Serve(listener) }()
	return mirror, nil
}

// Close stops the mirror.
func (m *Mirror) Close() error { return m.server.Close() }
