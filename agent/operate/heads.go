package operate

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"hpcagent/agent"
	"hpcagent/agent/converge"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// takeTurn waits for an operation on another head to end, and keeps the next one out until Close.
func (o *Operator) takeTurn(ctx context.Context) error {
	request := &hpcv1.TakeTurnRequest{Id: rand.Text()}
	for told := false; ; told = true {
		response, err := call(ctx, o.admin.TakeTurn, request)
		if err != nil {
			return err
		}
		if !response.GetBusy() {
			break
		}
		if !told {
			o.Say("waiting for an hpcagent command on another head to finish")
		}
		time.Sleep(250 * time.Millisecond)
	}
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for time.Sleep(time.Second); keeping.Err() == nil; time.Sleep(time.Second) {
			_, _ = o.admin.TakeTurn(keeping, &hpcv1.TakeTurnRequest{Id: request.GetId(), Keep: true}) // the operation's own calls find a loss
		}
	}()
	o.turn.Store(&request.Id)
	o.endTurn = func() {
		stop()
		o.turn.Store(nil)
		briefly, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = o.admin.TakeTurn(briefly, &hpcv1.TakeTurnRequest{Id: request.GetId(), Release: true}) // it lapses anyway
	}
	return nil
}

// inTurn marks each call as part of the operator's turn.
type inTurn struct {
	*grpc.ClientConn
	operator *Operator
}

func (c inTurn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	if id := c.operator.turn.Load(); id != nil {
		ctx = metadata.AppendToOutgoingContext(ctx, hpcv1.TurnHeader, *id)
	}
	return c.ClientConn.Invoke(ctx, method, request, response, options...)
}

func isHead(member *hpcv1.Member) bool { return member.GetRole() == hpcv1.Role_ROLE_HEAD }

// leaderOf is the status of the head that leads.
func leaderOf(status *hpcv1.Status) *hpcv1.Status {
	return &hpcv1.Status{Members: status.GetMembers()[:min(1, len(status.GetMembers()))]}
}

// readyHeads are those that a change waits for. The leader is among them however it is.
func readyHeads(status *hpcv1.Status) []string {
	return names(status, func(member *hpcv1.Member) bool {
		return member == status.GetMembers()[0] || isHead(member) && isReady(member)
	})
}

// ConfirmGone lets this head go on alone, if it has lost its quorum with the heads among those machines.
func (o *Operator) ConfirmGone(ctx context.Context, machines []string) error {
	if len(spec.HeadsAmong(machines)) == 0 {
		return nil
	}
	if _, err := call(ctx, o.admin.ConfirmGone, &hpcv1.ConfirmGoneRequest{Names: spec.HeadsAmong(machines)}); err != nil {
		return err
	}
	return converge.Persist(ctx, func() error {
		_, err := call(ctx, o.admin.GetFile, &hpcv1.GetFileRequest{})
		if hpcv1.ReasonOf(err) != hpcv1.Reason_REASON_NO_LEADER {
			return nil
		}
		return converge.Patiently(daemonPatience, err)
	})
}

// Dismiss takes the heads among those machines out, and returns once another's controller has the queue.
func (o *Operator) Dismiss(ctx context.Context, machines []string) error {
	heads := spec.HeadsAmong(machines)
	if len(heads) == 0 {
		return nil
	}
	self, err := agent.State{}.Identity()
	if err != nil {
		return err
	}
	if slices.Contains(heads, self.GetName()) {
		return fmt.Errorf("this is %s; to take it out, run this on another head", self.GetName())
	}
	if _, err := call(ctx, o.admin.RemoveNodes, &hpcv1.RemoveNodesRequest{Names: heads, Actor: o.Actor}); err != nil {
		return err
	}
	status, err := o.status(ctx)
	if err == nil {
		_, err = o.await(ctx, readyHeads(status), followLimit)
	}
	if err != nil {
		return err
	}
	return slurm.AwaitController(ctx)
}

// ShareFiles gives the other heads the provisioner's files. A lone head needs no head daemon for that.
func (o *Operator) ShareFiles(ctx context.Context) error {
	if seat, err := hpcv1.ReadSeat(hpcv1.HeadState); seat == nil {
		return err
	}
	files, err := hpcv1.ReadHeadFiles(hpcv1.HeadState, hpcv1.ProvisionerFiles...)
	if err == nil {
		_, err = call(ctx, o.admin.ShareFiles, &hpcv1.ShareFilesRequest{Files: files})
	}
	return err
}
