// Package replica keeps the stores of several heads alike, with hashicorp/raft.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

// Visit takes over a connection from the head with that id, which is not Raft's.
type Visit func(connection net.Conn, protocol, id string)

// Config is what a Group is made of.
type Config struct {
	Folder string
	Seat   *hpcv1.Seat
	Store  *store.Store
	// Listen opens the port for other heads. Beside Raft, they may ask for Protocols.
	Listen    func() (net.Listener, error)
	Protocols []string
	Visit     Visit
	// OnChange is called when another head may lead, and OnSilence when the leader misses a head. Neither may block.
	OnChange  func()
	OnSilence func(id string)
	Log       *slog.Logger
}

// Group is this head's part in Raft.
type Group struct {
	seat  *hpcv1.Seat
	raft  *raft.Raft
	peers *peers
	log   *raftboltdb.BoltStore
}

// Open takes up where this head left off. A new head waits for the leader to call.
func Open(config Config) (*Group, error) { return open(config, false) }

// OpenAlone makes this head the only member, with all that its store and its log hold.
func OpenAlone(config Config) (*Group, error) { return open(config, true) }

func open(config Config, alone bool) (_ *Group, err error) {
	g := &Group{seat: config.Seat}
	if err := os.MkdirAll(config.Folder, 0o700); err != nil {
		return nil, err
	}
	options := raftboltdb.Options{Path: filepath.Join(config.Folder, "log.db"), BoltOptions: &bbolt.Options{Timeout: time.Second}, MsgpackUseNewTimeFormat: true}
	if g.log, err = raftboltdb.New(options); err != nil {
		return nil, fmt.Errorf("open %s: %w", options.Path, err)
	}
	if g.peers, err = listenToPeers(config); err != nil {
		return nil, errors.Join(err, g.log.Close())
	}
	if err := g.start(config, alone); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", config.Folder, err), g.peers.Close(), g.log.Close())
	}
	return g, nil
}

func (g *Group) start(config Config, alone bool) error {
	settings := raft.DefaultConfig()
	settings.LocalID, settings.LeaderLeaseTimeout = raft.ServerID(g.seat.GetId()), settings.HeartbeatTimeout
	settings.BatchApplyCh, settings.MaxAppendEntries = true, 512
	// A start replays the log since the last snapshot.
	settings.SnapshotThreshold, settings.TrailingLogs = 1024, 1024
	// Raft's warnings repeat each second while a head is away, which 'status' says once.
	settings.Logger = hclog.FromStandardLogger(slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Warn})
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: g.peers, MaxPool: 3, Timeout: 3 * time.Second, Logger: settings.Logger, MsgpackUseNewTimeFormat: true,
	})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(config.Folder, 1, settings.Logger)
	if err != nil {
		return err
	}
	if alone {
		self := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: addressOf(g.seat.GetAddress())}}}
		if err := raft.BootstrapCluster(settings, g.log, g.log, snapshots, transport, self); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
		// This leaves a snapshot and no log, so a head that joins gets what the store held before there was one.
		if err := raft.RecoverCluster(settings, machine{config.Store}, g.log, g.log, snapshots, transport, self); err != nil {
			return err
		}
	}
	if g.raft, err = raft.NewRaft(settings, machine{config.Store}, g.log, g.log, snapshots, transport); err != nil {
		return err
	}
	g.raft.RegisterObserver(raft.NewObserver(nil, false, func(seen *raft.Observation) bool {
		switch data := seen.Data.(type) {
		case raft.LeaderObservation:
			config.OnChange()
		case raft.FailedHeartbeatObservation:
			config.OnSilence(string(data.PeerID))
		}
		return false
	}))
	return nil
}

// Close leaves the group's files as they are.
func (g *Group) Close() error { return errors.Join(g.raft.Shutdown().Error(), g.log.Close()) }

// Seat is this head's.
func (g *Group) Seat() *hpcv1.Seat { return g.seat }

// Term is who leads, as far as this head knows. It differs after each election.
type Term struct {
	// Empty if nobody does.
	Leader string
	number uint64
}

// Term returns the current one.
func (g *Group) Term() Term {
	_, id := g.raft.LeaderWithID()
	return Term{string(id), g.raft.CurrentTerm()}
}

// CatchUp returns once this head leads and has applied all that earlier leaders have acknowledged.
func (g *Group) CatchUp() error { return unavailable(g.raft.Barrier(0).Error()) }

// Propose returns once most heads have the command on disk and this one has applied it.
func (g *Group) Propose(command *hpcv1.Command) error {
	data, err := proto.Marshal(command)
	if err != nil {
		return err
	}
	future := g.raft.Apply(data, 0)
	if err := future.Error(); err != nil {
		return unavailable(err)
	}
	refusal, _ := future.Response().(error)
	return refusal
}

// unavailable has callers try again.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, "the heads are choosing a leader, so this may or may not have been done: "+err.Error())
}

// DialLeader returns nil if no other head leads. If Raft knows of none it asks each, as a head that was removed hears nothing.
func (g *Group) DialLeader(ctx context.Context, protocol string) net.Conn {
	if address, id := g.raft.LeaderWithID(); id != "" {
		return g.peers.dialLeader(ctx, address, protocol)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	others := g.others()
	answers := make(chan net.Conn, len(others))
	for _, server := range others {
		go func() { answers <- g.peers.dialLeader(ctx, server.Address, protocol) }()
	}
	var leader net.Conn
	for range others {
		if connection := <-answers; connection != nil && leader == nil {
			leader = connection
			cancel()
		} else if connection != nil {
			_ = connection.Close()
		}
	}
	return leader
}
