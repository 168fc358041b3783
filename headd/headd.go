// Package headd is the head daemon: it knows who is in the cluster and what each should be.
// It configures no host; the agents do that, the head's own included.
package headd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/local"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"hpcagent/headd/store"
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
	maxAdminMessage    = 8 * spec.MaxFileSize
)

// Config says where a Daemon keeps and finds things.
type Config struct {
	StateDir string
	// Each needs a folder of its own.
	AdminSocket, PowerSocket string
	// Binaries are the files to serve to new machines.
	Binaries []string
	// SSHHostKey is the file with the public key of this machine's sshd, where rotations try new credentials.
	SSHHostKey string
	Log        *slog.Logger
}

// Daemon is a running head daemon.
type Daemon struct {
	config Config
	store  *store.Store
	roster *roster
	// published is what agents are sent. It trails the store by at most one batch.
	published *publisher
	questions questions
	events    events

	authority atomic.Pointer[trust.Authority]

	// What keeps the head from following Vault, or nil.
	vaultTrouble atomic.Pointer[string]
	// How many of Slurm's prologs wait for nodes.
	waiters atomic.Int32

	mutex   sync.Mutex
	closers []func()
	// What the network ports were opened for, and how to close them.
	listeningFor  *hpcv1.ClusterRecord
	stopListening func()
}

// Start opens the store and the admin socket, and the network ports once there is a cluster.
func Start(config Config) (*Daemon, error) {
	if err := os.MkdirAll(config.StateDir, 0o700); err != nil {
		return nil, err
	}
	daemon := &Daemon{config: config, roster: newRoster(), published: newPublisher(), stopListening: func() {}}
	daemon.questions.open, daemon.events.counts = map[uint64]*question{}, map[hpcv1.EventKind]int{}
	var err error
	if daemon.store, err = store.Open(filepath.Join(config.StateDir, "state.db"), daemon.published.request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	daemon.closers = []func(){cancel}
	daemon.published.publish(daemon.store)
	go daemon.published.run(ctx, daemon.store)
	if err := errors.Join(daemon.listenToNodes(), daemon.listenLocally()); err != nil {
		return nil, errors.Join(err, daemon.Close())
	}
	go daemon.followCredentials(ctx, daemon.published.current())
	return daemon, nil
}

// Close stops serving. Agents reconnect by themselves.
func (d *Daemon) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, closer := range d.closers {
		closer()
	}
	d.stopListening()
	return d.store.Close()
}

// listenLocally serves root on one socket and Slurm's user on another.
func (d *Daemon) listenLocally() error {
	// The folder, not the socket, keeps others out, so there is no moment at which it is open.
	admin, err := listenAt(d.config.AdminSocket, 0o700)
	if err != nil {
		return err
	}
	power, err := listenAt(d.config.PowerSocket, 0o755)
	if err != nil {
		return errors.Join(err, admin.Close())
	}
	server := d.newServer(grpc.Creds(local.NewCredentials()), grpc.MaxRecvMsgSize(maxAdminMessage),
		// An autoscaler on a laptop that was closed must not keep the next one out.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}))
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closers = append(d.closers, server.Stop)
	d.serve(func() error { return server.Serve(admin) })
	d.serve(func() error { return server.Serve(slurmListener{power, d}) })
	return nil
}

func listenAt(socket string, folderMode fs.FileMode) (net.Listener, error) {
	folder := filepath.Dir(socket)
	if err := errors.Join(os.MkdirAll(folder, folderMode), os.Chmod(folder, folderMode), os.RemoveAll(socket)); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", socket)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(socket, 0o666)
}

// listenToNodes does nothing if there is no cluster yet, or if it already listens with these keys at this address.
func (d *Daemon) listenToNodes() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	view := d.published.current()
	if view.cluster.GetHeadPrefix() == d.listeningFor.GetHeadPrefix() &&
		bytes.Equal(view.cluster.GetKeys().GetAuthority(), d.listeningFor.GetKeys().GetAuthority()) {
		return nil
	}
	d.stopListening()
	authority, err := trust.LoadAuthority(view.cluster.GetKeys())
	if err != nil {
		return err
	}
	d.authority.Store(authority)
	nodes, err := listenOn(view.head.Addr(), hpcv1.NodePort)
	if err != nil {
		return err
	}
	downloads, err := listenOn(view.head.Addr(), hpcv1.BinaryPort)
	if err != nil {
		return errors.Join(err, nodes.Close())
	}
	server := d.newServer(
		grpc.Creds(credentials.NewTLS(authority.ServerConfig())),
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
	binaries := newBinaryServer(d.config.Binaries, filepath.Join(d.config.StateDir, filepath.Base(hpcv1.HeadBinaries)), d.metricsHandler(view.head), d.config.Log)
	d.serve(func() error { return binaries.Serve(downloads) })
	d.listeningFor, d.stopListening = view.cluster, func() {
		server.Stop()
		// A server that has only just been started may not hold its listener yet.
		_, _, _ = binaries.Close(), nodes.Close(), downloads.Close()
	}
	d.config.Log.Info("accepting joins", "cluster", view.file.Name, "address", nodes.Addr())
	return nil
}

func (d *Daemon) newServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.UnaryInterceptor(d.guardCall), grpc.StreamInterceptor(d.guardStream))...)
	hpcv1.RegisterNodeServiceServer(server, nodeService{Daemon: d})
	hpcv1.RegisterAdminServiceServer(server, adminService{Daemon: d})
	hpcv1.RegisterPowerServiceServer(server, powerService{Daemon: d})
	grpc_health_v1.RegisterHealthServer(server, healthService{Daemon: d})
	return server
}

func (d *Daemon) serve(run func() error) {
	go func() { d.config.Log.Debug("a listener has closed", "cause", run()) }()
}

func listenOn(address netip.Addr, port uint16) (net.Listener, error) {
	config := net.ListenConfig{Control: allowAbsentAddress}
	listener, err := config.Listen(context.Background(), "tcp4", netip.AddrPortFrom(address, port).String())
	if err != nil {
		return nil, fmt.Errorf("listen for nodes: %w", err)
	}
	return limitPerAddress(listener), nil
}
