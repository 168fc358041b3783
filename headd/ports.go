package headd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// What a caller on the network may cost before anything is known about it.
const (
	maxNodeMessage     = 64 << 10
	maxStreamsPerNode  = 4
	connectionBuffer   = 4 << 10
	handshakeTimeLimit = hpcv1.Heartbeat / 2
)

// ports are those on the cluster's network. Each closer is nil while its port is closed.
type ports struct {
	mutex                      sync.Mutex
	address                    netip.Addr
	authority                  []byte
	closeNodes, closeDownloads func()
}

func shut(closer *func()) {
	if *closer != nil {
		(*closer)()
		*closer = nil
	}
}

// openPorts serves downloads once there is a cluster, and nodes while this head leads. It leaves alone a port that is as it should be.
func (d *Daemon) openPorts() (err error) {
	p := &d.ports
	p.mutex.Lock()
	defer p.mutex.Unlock()
	view := d.published.current()
	var address netip.Addr
	if view.cluster != nil && d.running.Err() == nil {
		address = spec.Address(view.headHost(d.heads.name).GetAddress()).Addr()
	}
	renewed := address.IsValid() && !bytes.Equal(view.cluster.GetKeys().GetAuthority(), p.authority)
	if renewed {
		authority, err := trust.LoadAuthority(view.cluster.GetKeys())
		if err != nil {
			return err
		}
		d.authority.Store(authority)
		p.authority = authority.Certificate.Raw
	}
	if renewed || address != p.address || !d.leads() {
		shut(&p.closeNodes)
	}
	if address != p.address {
		shut(&p.closeDownloads)
		p.address = address
	}
	if address.IsValid() && p.closeNodes == nil && d.leads() {
		p.closeNodes, err = d.serveNodes(view, address)
	}
	if address.IsValid() && p.closeDownloads == nil && err == nil {
		p.closeDownloads, err = d.serveDownloads(view, address)
	}
	return err
}

func (d *Daemon) serveNodes(view *view, address netip.Addr) (stop func(), err error) {
	nodes, err := listenOn(address, hpcv1.NodePort, maxConnectionsPerAddress)
	if err != nil {
		return nil, err
	}
	server := d.newServer(
		grpc.Creds(credentials.NewTLS(d.authority.Load().ServerConfig())),
		grpc.ConnectionTimeout(handshakeTimeLimit),
		grpc.MaxRecvMsgSize(maxNodeMessage), grpc.MaxConcurrentStreams(maxStreamsPerNode),
		grpc.ReadBufferSize(connectionBuffer), grpc.WriteBufferSize(connectionBuffer),
		grpc.StaticStreamWindowSize(hpcv1.Window), grpc.StaticConnWindowSize(hpcv1.Window),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: hpcv1.KeepaliveInterval / 2}),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: hpcv1.KeepaliveInterval + hpcv1.KeepaliveTimeout, Timeout: hpcv1.KeepaliveTimeout,
			MaxConnectionIdle: hpcv1.Heartbeat,
		}),
	)
	d.serve(func() error { return server.Serve(nodes) })
	d.config.Log.Info("accepting joins", "cluster", view.file.Name, "address", nodes.Addr())
	// A server that has only just been started may not hold its listener yet.
	return func() { _ = nodes.Close(); server.Stop() }, nil
}

func (d *Daemon) serveDownloads(view *view, address netip.Addr) (stop func(), err error) {
	downloads, err := listenOn(address, hpcv1.BinaryPort, maxConnectionsPerAddress)
	if err != nil {
		return nil, err
	}
	server := newBinaryServer(d.config.Binaries, filepath.Join(d.config.StateDir, filepath.Base(hpcv1.HeadBinaries)), d.metricsHandler(view.head), d.config.Log)
	d.serve(func() error { return server.Serve(downloads) })
	return func() { _, _ = server.Close(), downloads.Close() }, nil
}

func listenOn(address netip.Addr, port uint16, mostPerAddress int) (net.Listener, error) {
	config := net.ListenConfig{Control: allowAbsentAddress}
	listener, err := config.Listen(context.Background(), "tcp4", netip.AddrPortFrom(address, port).String())
	if err != nil {
		return nil, fmt.Errorf("listen for machines: %w", err)
	}
	return limitPerAddress(listener, mostPerAddress), nil
}
