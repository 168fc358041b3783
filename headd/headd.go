// Package headd is the head daemon: it knows who is in the cluster and what each should be.
// It configures no host; the agents do that, the head's own included.
package headd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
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

	heads    leadership
	turns    turnKeeper
	mirrored *hpcv1.HeadFiles
	// Each keeps one kind of work in order.
	agreeing, aligning, mirroring sync.Mutex

	running    context.Context
	stop       context.CancelFunc
	lobby      *lobby
	ports      ports
	closeLocal func()
}

// Start opens the store and the admin socket, and the network ports once there is a cluster.
func Start(config Config) (*Daemon, error) {
	if err := os.MkdirAll(config.StateDir, 0o700); err != nil {
		return nil, err
	}
	d := &Daemon{config: config, roster: newRoster(), published: newPublisher()}
	d.questions.open, d.events.counts, d.heads.changed = map[uint64]*question{}, map[hpcv1.EventKind]int{}, make(chan struct{}, 1)
	var err error
	if d.store, err = store.Open(filepath.Join(config.StateDir, "state.db"), d.published.request); err != nil {
		return nil, err
	}
	d.running, d.stop = context.WithCancel(context.Background())
	d.lobby = &lobby{closed: d.running.Done(), arrivals: make(chan net.Conn)}
	if err := d.takeSeat(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.published.publish(d.store)
	go d.published.run(d.running, d.store)
	if err := errors.Join(d.openPorts(), d.listenLocally()); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if d.leads() {
		go d.followCredentials(d.heads.reign.Load(), d.published.current())
	}
	go d.followElections()
	go d.followStore()
	return d, nil
}

// Close stops serving. Agents reconnect by themselves.
func (d *Daemon) Close() error {
	d.stop()
	shut(&d.closeLocal)
	err := d.openPorts()
	if group := d.heads.group.Load(); group != nil {
		err = errors.Join(err, group.Close())
	}
	return errors.Join(err, d.store.Close())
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
