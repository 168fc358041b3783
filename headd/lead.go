package headd

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hpcagent/headd/replica"
	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// leadership is this head's standing among the heads. One that has always been alone has no group, and leads for good.
type leadership struct {
	name    string
	group   atomic.Pointer[replica.Group]
	reign   atomic.Pointer[reign]
	changed chan struct{}
	// Held while the group or the reign is replaced.
	mutex sync.Mutex
}

// reign lasts while one head leads, or none does. Connections to this head's sockets end with it.
type reign struct {
	context.Context
	end   context.CancelFunc
	term  replica.Term
	ours  bool
	began time.Time
}

func (d *Daemon) leads() bool { return d.heads.reign.Load().ours }

func newHeadID() string { return strings.ToLower(rand.Text()[:12]) }

// ownID is the id that this head has among the heads, or may take.
func (d *Daemon) ownID() string {
	if group := d.heads.group.Load(); group != nil {
		return group.Seat().GetId()
	}
	return newHeadID()
}

func (d *Daemon) takeSeat() error {
	seat, err := hpcv1.ReadSeat(d.config.StateDir)
	if d.heads.name = spec.HeadName; seat == nil {
		d.beginReign(replica.Term{}, true)
		return err
	}
	d.heads.name = seat.GetName()
	d.beginReign(replica.Term{}, false)
	return d.store.Replicate(func() (func(*hpcv1.Command) error, error) { return d.openGroup(replica.Open, seat) })
}

func (d *Daemon) openGroup(open func(replica.Config) (*replica.Group, error), seat *hpcv1.Seat) (propose func(*hpcv1.Command) error, err error) {
	group, err := open(replica.Config{
		Folder: filepath.Join(d.config.StateDir, hpcv1.RaftFolder), Seat: seat, Store: d.store, Log: d.config.Log,
		Listen: func() (net.Listener, error) {
			return listenOn(spec.Address(seat.GetAddress()).Addr(), hpcv1.PeerPort, maxConnectionsPerHead)
		},
		Protocols: []string{adminProtocol, powerProtocol}, Visit: d.receiveFromHead, OnSilence: d.lobby.expel,
		OnChange: func() {
			select {
			case d.heads.changed <- struct{}{}:
			default:
			}
		},
	})
	if err != nil {
		return nil, err
	}
	d.heads.group.Store(group)
	return group.Propose, nil
}

// found starts replicating, as the first further head joins. Writes wait meanwhile, and no connection ends.
func (d *Daemon) found() error {
	d.heads.mutex.Lock()
	defer d.heads.mutex.Unlock()
	if d.heads.group.Load() != nil {
		return nil
	}
	if err := errors.Join(d.shareOwnFiles(), os.RemoveAll(filepath.Join(d.config.StateDir, hpcv1.RaftFolder))); err != nil {
		return err
	}
	seat := &hpcv1.Seat{Name: d.heads.name, Secret: trust.NewKey()}
	d.store.View(func(state *store.State) {
		seat.Id, seat.Address = state.HeadRecord(seat.GetName()).GetId(), state.Head.Addr().String()
	})
	return d.store.Replicate(func() (func(*hpcv1.Command) error, error) {
		// A store from a backup has the index of another log.
		if _, err := d.store.Commit(nil, 0); err != nil {
			return nil, err
		}
		propose, err := d.openGroup(replica.OpenAlone, seat)
		if err != nil {
			return nil, err
		}
		// Until the seat is on disk, a restart finds the head as it was.
		group := d.heads.group.Load()
		if err := seat.Write(d.config.StateDir); err != nil {
			d.heads.group.Store(nil)
			return nil, errors.Join(err, group.Close())
		}
		for d.running.Err() == nil && group.CatchUp() != nil {
			time.Sleep(electionPoll)
		}
		elected := *d.heads.reign.Load()
		elected.term = group.Term()
		d.heads.reign.Store(&elected)
		return propose, nil
	})
}

func (d *Daemon) beginReign(term replica.Term, ours bool) {
	next := &reign{term: term, ours: ours, began: time.Now()}
	next.Context, next.end = context.WithCancel(d.running)
	if last := d.heads.reign.Swap(next); last != nil {
		last.end()
	}
}

// followElections serves nodes and follows Vault while this head leads, and only then.
func (d *Daemon) followElections() {
	for {
		select {
		case <-d.running.Done():
			return
		case <-d.heads.changed:
			d.heads.mutex.Lock()
			d.followElection()
			d.heads.mutex.Unlock()
		}
	}
}

func (d *Daemon) followElection() {
	group := d.heads.group.Load()
	if group == nil || group.Term() == d.heads.reign.Load().term {
		return
	}
	term, led := group.Term(), d.leads()
	d.beginReign(term, false)
	if d.logTrouble(d.openPorts()); led {
		d.config.Log.Warn("this head no longer leads")
	}
	if term.Leader != group.Seat().GetId() || group.CatchUp() != nil {
		return
	}
	d.published.publish(d.store)
	d.roster.update(func() { clear(d.roster.lastSeen) })
	// The files and the authority are the newest before anyone is let in.
	d.logTrouble(errors.Join(d.mirrorFiles(), d.openPorts()))
	d.beginReign(term, true)
	d.logTrouble(d.openPorts())
	d.config.Log.Info("this head leads")
	d.events.note(hpcv1.EventKind_EVENT_KIND_REPAIR, d.heads.name, "has taken the lead")
	// Watchers learn which heads have not followed.
	time.AfterFunc(followPatience, func() { d.roster.update(func() {}) })
	go d.followCredentials(d.heads.reign.Load(), d.published.current())
}

// followStore does on each of several heads what the one that was asked does for itself.
func (d *Daemon) followStore() {
	for {
		view := d.published.current()
		var retry <-chan time.Time
		if d.heads.group.Load() != nil && d.logTrouble(errors.Join(d.mirrorFiles(), d.openPorts(), d.alignHeads())) {
			retry = time.After(time.Second)
		}
		select {
		case <-d.running.Done():
			return
		case <-view.outdated:
		case <-retry:
		}
	}
}

func (d *Daemon) logTrouble(err error) (wasAny bool) {
	if err != nil && d.running.Err() == nil {
		d.config.Log.Error(err.Error())
	}
	return err != nil
}
