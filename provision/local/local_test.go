package local

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/proto/spec"
)

func TestEgressDecidesTheWayOut(t *testing.T) {
	head := Machine{Name: "head", Address: netip.MustParseAddr("192.168.100.50")}
	for _, egress := range []bool{true, false} {
		file, err := spec.Parse("f", []byte("{version: 1, provider: {type: local}}"))
		require.NoError(t, err)
		file.Provider.Egress = &egress
		cluster := Cluster{Folder: t.TempDir(), File: file}
		require.NoError(t, os.Mkdir(cluster.path(machinesFolder), 0o700))
		args, err := cluster.outsideArgs(t.Context(), head.Name)
		require.NoError(t, err)
		seed, err := cluster.seedFiles(head)
		require.NoError(t, err)
		assert.Contains(t, args[1], "hostfwd=tcp:127.0.0.1:")
		assert.Equal(t, !egress, strings.Contains(args[1], "restrict=on"))
		assert.Equal(t, egress, strings.Contains(seed["network-config"], "routes: [{to: 0.0.0.0/0, via: 198.18.0.2}]"))
	}
}

func TestAnImageIsDownloadedOnceAndWhole(t *testing.T) {
	image, served := strings.Repeat("disk", 1024), 0
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if served++; request.URL.Path == "/torn" {
			response.Header().Set("Content-Length", "99999")
		}
		_, _ = response.Write([]byte(image))
	}))
	defer server.Close()
	original := http.DefaultClient
	http.DefaultClient = server.Client()
	defer func() { http.DefaultClient = original }()

	cache := t.TempDir()
	for range 2 {
		cluster := Cluster{Folder: t.TempDir(), Cache: cache, File: &spec.Cluster{Image: server.URL + "/whole"}}
		require.NoError(t, cluster.PrepareImage(t.Context(), func(string) {}))
		disk, err := os.ReadFile(cluster.path(filepath.Join(machinesFolder, cluster.baseOf(spec.HeadName), imageDisk)))
		require.NoError(t, err)
		assert.Equal(t, image, string(disk))
	}
	assert.Equal(t, 1, served)
	torn := Cluster{Folder: t.TempDir(), Cache: cache, File: &spec.Cluster{Image: server.URL + "/torn"}}
	require.ErrorContains(t, torn.PrepareImage(t.Context(), func(string) {}), "unexpected EOF")
	cached, _ := filepath.Glob(cache + "/*/*")
	assert.Len(t, cached, 1)
}

func TestTheConsoleExplainsANodeThatNeverJoined(t *testing.T) {
	for _, test := range []struct {
		console, words string
		failed         bool
	}{
		{"[ 1.0] Linux version\n", "booting", false},
		{"[ 9.0] sh[5]: hpcagent: error: old\n[ 9.9] sh[5]: hpcagent: waiting for the binary: curl: (7)\n", "first boot: waiting for the binary: curl: (7)", false},
		{"[ 9.0] sh[5]: hpcagent: error: token expired\nlogin: ", "first boot: token expired", true},
		{"[ 2.0] Kernel panic - not syncing: no root\n", "boot: Kernel panic - not syncing: no root", true},
	} {
		failed, words := readConsole(test.console)
		assert.Equal(t, []any{test.failed, test.words}, []any{failed, words})
	}
}

func TestAQEMUWhoseThreadsRaceGetsOnlyOne(t *testing.T) {
	for release, want := range map[string]string{
		"7.2.22 (Debian 1:7.2+dfsg-7+deb12u18)": "tcg,thread=single", "8.0.4": "tcg,thread=single", "8.1.0": "tcg", "10.0.3": "tcg",
	} {
		assert.Equal(t, want, emulationOf("QEMU emulator version "+release+"\nCopyright"), release)
	}
}
