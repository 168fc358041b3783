// Package operate is the work that takes several steps across a running cluster. It runs as root on the head, in a command
// of its own, as it needs both Slurm and the head daemon. What it has done so far is always in one of those two.
package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/gofrs/flock"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"hpcagent/agent/link"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	lockFile = "/run/hpcagent-operation.lock"
	// systemd starts a head daemon that has died within a second or two.
	daemonPatience = 30 * time.Second
	// For a change that takes a node no real work.
	followLimit = 2 * time.Minute
)

// Operator does one thing at a time to the cluster.
type Operator struct {
	// Actor is who the audit log names, and Say is told how it is going.
	Actor string
	Say   func(text string)

	connection *grpc.ClientConn
	admin      hpcv1.AdminServiceClient
	lock       *flock.Flock
	// These are set once the operation has its turn among the heads.
	turn    atomic.Pointer[string]
	endTurn func()
}

// Open connects to the head daemon.
func Open(actor string, say func(string)) (*Operator, error) {
	connection, err := link.DialAdmin(hpcv1.AdminSocket)
	o := &Operator{Actor: actor, Say: say, connection: connection, lock: flock.New(lockFile), endTurn: func() {}}
	o.admin = hpcv1.NewAdminServiceClient(inTurn{connection, o})
	return o, err
}

// Close lets the next operation begin.
func (o *Operator) Close() {
	o.endTurn()
	_, _ = o.lock.Close(), o.connection.Close()
}

// begin waits for any other operation to end.
func (o *Operator) begin(ctx context.Context) error {
	free, err := o.lock.TryLock()
	if !free && err == nil {
		o.Say("waiting for another hpcagent command on the head to finish")
		_, err = o.lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil || o.turn.Load() != nil {
		return err
	}
	return o.takeTurn(ctx)
}

// call repeats a call for as long as the head daemon is away. All of them can be repeated.
func call[Request, Response any](ctx context.Context, method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) (Response, error) {
	response, err := backoff.Retry(ctx, func() (Response, error) {
		response, err := method(ctx, request)
		if status.Code(err) != codes.Unavailable {
			err = backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(daemonPatience))
	if err = backoff.LastError(err); status.Code(err) == codes.Unavailable {
		return response, errors.New("the head daemon does not answer; see 'systemctl status hpcagent-headd'")
	}
	return response, hpcv1.Plain(err)
}

// watch returns the status that done accepts or, with an error, the last one before the time was up.
func (o *Operator) watch(ctx context.Context, limit time.Duration, done func(*hpcv1.Status) bool) (latest *hpcv1.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		err := hpcv1.WatchStatus(ctx, o.connection, func(status *hpcv1.Status) bool { latest = status; return !done(status) })
		if reason := hpcv1.ReasonOf(err); err == nil || ctx.Err() != nil || reason != hpcv1.Reason_REASON_UNSPECIFIED && reason != hpcv1.Reason_REASON_NO_LEADER {
			return latest, err
		}
	}
}

// status gives machines a moment that are only taking up an earlier change, or finding a restarted head daemon.
func (o *Operator) status(ctx context.Context) (*hpcv1.Status, error) {
	const moment = 6 * time.Second
	if _, err := call(ctx, o.admin.GetFile, &hpcv1.GetFileRequest{}); err != nil {
		return nil, err
	}
	latest, err := o.watch(ctx, moment, func(status *hpcv1.Status) bool {
		return !slices.ContainsFunc(status.GetMembers(), (*hpcv1.Member).Passing)
	})
	if latest == nil {
		return nil, err
	}
	return latest, ctx.Err()
}

func names(status *hpcv1.Status, pick func(*hpcv1.Member) bool) (picked []string) {
	for _, member := range status.GetMembers() {
		if pick(member) {
			picked = append(picked, member.GetHost().GetName())
		}
	}
	return picked
}

func isReady(member *hpcv1.Member) bool {
	return member.GetState() == hpcv1.MemberState_MEMBER_STATE_READY
}

// hasFailed is false of a failure from before the machine had tried the newest facts.
func hasFailed(member *hpcv1.Member) bool {
	return member.GetState() == hpcv1.MemberState_MEMBER_STATE_FAILED && !member.GetOutdated()
}

func isNotReady(member *hpcv1.Member) bool { return !isReady(member) }

// only is the status of the named machines.
func only(status *hpcv1.Status, machines []string) *hpcv1.Status {
	named := map[string]bool{}
	for _, name := range machines {
		named[name] = true
	}
	part := &hpcv1.Status{FirstUser: status.GetFirstUser(), Home: status.GetHome(), Pools: status.GetPools(), NoScheduler: status.GetNoScheduler()}
	for _, member := range status.GetMembers() {
		if named[member.GetHost().GetName()] {
			part.Members = append(part.Members, member)
		}
	}
	return part
}

// await returns once the machines are ready with the newest facts, or as soon as one has failed.
func (o *Operator) await(ctx context.Context, machines []string, limit time.Duration) (*hpcv1.Status, error) {
	latest, err := o.watch(ctx, limit, func(status *hpcv1.Status) bool {
		part := only(status, machines).DropLostHeads()
		return part.Unready() == nil || slices.ContainsFunc(part.GetMembers(), hasFailed)
	})
	part := only(latest, machines).DropLostHeads()
	switch failed := part.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED); {
	case ctx.Err() != nil || latest == nil:
		return part, errors.Join(ctx.Err(), err)
	case failed != nil:
		return part, failed
	default:
		return part, part.Unready()
	}
}

// Vacate returns once the nodes take no jobs and have finished those that they had. They stay drained until they are reinstated.
func (o *Operator) Vacate(ctx context.Context, nodes []string) error {
	for told := ""; len(nodes) > 0; {
		jobs, err := slurm.Vacate(ctx, nodes)
		if err != nil || len(jobs) == 0 {
			return err
		}
		if waiting := strings.Join(jobs, " "); waiting != told {
			o.Say(fmt.Sprintf("%s: taking no more jobs, and waiting for these to end: %s", spec.Few(nodes), waiting))
			told = waiting
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return nil
}

// reinstate also runs after an interrupt, so that no node stays drained for a change that is not made.
func reinstate(ctx context.Context) error { return slurm.Reinstate(context.WithoutCancel(ctx)) }
