package provision

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// How often machines that the head has no word from are looked at from outside.
const inspectEvery = time.Second

// WatchStatus passes the status to see, now and when it may have changed, until see returns false.
// A head that cannot be reached is a status too, not an error.
func (c *Cluster) WatchStatus(ctx context.Context, see func(*hpcv1.Status) bool) error {
	if err := c.checkUp(); err != nil {
		return err
	}
	for {
		head, err := c.dialHead(ctx)
		if err == nil {
			err = c.watchThrough(ctx, head, see)
			head.close()
		}
		if err == nil || ctx.Err() != nil || !see(c.statusWithoutHead(err)) {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(inspectEvery):
		}
		// 'up' may have restarted the head on another port meanwhile.
		if err := errors.Join(c.load(), c.checkUp()); err != nil {
			return err
		}
	}
}

func (c *Cluster) watchThrough(ctx context.Context, head *headConnection, see func(*hpcv1.Status) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, ended := make(chan *hpcv1.Status), make(chan error, 1)
	go func() {
		ended <- head.watchStatus(ctx, func(status *hpcv1.Status) bool {
			select {
			case updates <- status:
			case <-ctx.Done():
			}
			return true
		})
	}()
	ticker := time.NewTicker(inspectEvery)
	defer ticker.Stop()
	var latest *hpcv1.Status
	for {
		select {
		case err := <-ended:
			return err
		case latest = <-updates:
			if err := c.rememberHostKeys(latest); err != nil {
				return err
			}
		case <-ticker.C:
		}
		if latest != nil && !see(c.withSightings(proto.CloneOf(latest))) {
			return nil
		}
	}
}

func (c *Cluster) statusWithoutHead(cause error) *hpcv1.Status {
	status := &hpcv1.Status{Cluster: c.Name}
	for _, machine := range c.state.Machines {
		member := &hpcv1.Member{
			Host:  &hpcv1.Host{Name: machine.Name, Address: machine.AddressText()},
			State: hpcv1.MemberState_MEMBER_STATE_OFFLINE, Reason: "unknown without the head",
		}
		pool := cmp.Or(c.File.PoolOf(machine.Name), &spec.Pool{})
		member.Pool, member.Role = pool.Name, pool.Role.Proto()
		if !c.state.formed() {
			member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_WAITING, "booting"
		}
		status.Members = append(status.Members, member)
	}
	status.Members[0].Reason = "cannot reach it: " + cause.Error()
	return c.withSightings(status)
}

// withSightings adds what only the provider knows: that a VM is off, or what one that never joined has printed.
func (c *Cluster) withSightings(status *hpcv1.Status) *hpcv1.Status {
	if c.File.OnCloud() {
		return status
	}
	vms := c.vms()
	for _, member := range status.GetMembers() {
		name := member.GetHost().GetName()
		switch running := vms.Running(name); {
		case !running:
			member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_OFFLINE, vms.Inspect(name).Words
		case member.GetState() == hpcv1.MemberState_MEMBER_STATE_WAITING:
			seen := vms.Inspect(name)
			if member.Reason = seen.Words; seen.Failed {
				member.State = hpcv1.MemberState_MEMBER_STATE_FAILED
				member.Reason += " (console: " + seen.Console + ")"
			}
		}
	}
	return status
}
