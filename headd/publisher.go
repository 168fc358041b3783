package headd

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// Waking every stream costs in proportion to the cluster, so the pause between two wakings does too.
const pausePerNode = 100 * time.Microsecond

// view is the state as it was at one moment. It never changes.
type view struct {
	// Nil until there is a cluster.
	cluster     *hpcv1.ClusterRecord
	file        *spec.Cluster
	head        netip.Prefix
	controller  *hpcv1.Controller
	joined      []*hpcv1.Host
	credentials *hpcv1.Credentials
	files       *hpcv1.HeadFiles
	people      func() people
	// facts counts the changes that concern every agent, which a join alone does not.
	facts uint64
	// leased is for a head that exports by address. leasings counts its changes.
	leased                 []string
	leaseChanges, leasings uint64
	// outdated is closed when there is a newer view.
	outdated chan struct{}
}

// publisher turns commits into views, which streams read without a lock.
type publisher struct {
	mutex     sync.Mutex
	latest    atomic.Pointer[view]
	requested chan struct{}
}

func newPublisher() *publisher {
	p := &publisher{requested: make(chan struct{}, 1)}
	p.latest.Store(&view{outdated: make(chan struct{})})
	return p
}

func (p *publisher) current() *view { return p.latest.Load() }

func (p *publisher) request() {
	select {
	case p.requested <- struct{}{}:
	default:
	}
}

func (p *publisher) run(ctx context.Context, from *store.Store) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.requested:
			p.publish(from)
			time.Sleep(time.Duration(len(p.current().joined)) * pausePerNode)
		}
	}
}

func (p *publisher) publish(from *store.Store) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	old := p.current()
	next := &view{facts: old.facts, leased: old.leased, leasings: old.leasings, outdated: make(chan struct{})}
	from.View(func(state *store.State) {
		next.cluster, next.file, next.head = state.Cluster, state.File, state.Head
		next.controller, next.joined, next.files = state.Controller, state.Joined, state.Files
		next.credentials, next.leaseChanges = state.Credentials, state.LeaseChanges
		if next.leaseChanges != old.leaseChanges || next.cluster != old.cluster {
			next.leased = leasedAddresses(state)
		}
	})
	if !slices.Equal(next.leased, old.leased) {
		next.leasings++
	}
	if next.people = old.people; next.cluster != old.cluster {
		next.people = sync.OnceValue(func() people { return peopleOf(next.file, next.cluster) })
	}
	switch {
	case next.cluster != old.cluster || !proto.Equal(setupOf(next.controller), setupOf(old.controller)) ||
		!slices.Equal(next.credentials.GetManagementKeys(), old.credentials.GetManagementKeys()) ||
		next.credentials != old.credentials && next.file.HasLoginNodes():
		next.facts++
	case next.controller == old.controller && next.files == old.files && next.credentials == old.credentials && len(next.joined) == len(old.joined) && next.leaseChanges == old.leaseChanges:
		return
	}
	p.latest.Store(next)
	close(old.outdated)
}

func leasedAddresses(state *store.State) (addresses []string) {
	if file := state.File; file == nil || file.OwnsNetwork() || file.Storage.Home.Source != spec.HomeFromHead && len(file.Storage.Shares) == 0 {
		return nil
	}
	for _, lease := range state.Leases() {
		addresses = append(addresses, lease.GetAddress())
	}
	return addresses
}

func setupOf(controller *hpcv1.Controller) *hpcv1.Controller {
	return &hpcv1.Controller{
		Slurm: controller.GetSlurm(), Pools: controller.GetPools(), Settings: controller.GetSettings(),
		InCharge: controller.GetInCharge(), Deposed: controller.GetDeposed(),
	}
}
