package operate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hpcagent/agent/host"
	"hpcagent/agent/slurm"
	"hpcagent/agent/storage"
	"hpcagent/agent/users"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// File returns the cluster file that the head has.
func (o *Operator) File(ctx context.Context) (*hpcv1.GetFileResponse, *spec.Cluster, error) {
	stored, err := call(ctx, o.admin.GetFile, &hpcv1.GetFileRequest{})
	if err != nil {
		return nil, nil, err
	}
	file, err := spec.Parse("the head's cluster file", stored.GetFile())
	return stored, file, err
}

// Change is what applying a file would do, beyond what its text shows.
type Change struct {
	Old []byte
	// Reshaped nodes are drained first, and Removed ones are drained and then leave the cluster.
	Reshaped, Removed []string
}

// Apply gives the cluster a changed file, if Slurm and approve accept it, and returns when the machines have followed.
func (o *Operator) Apply(ctx context.Context, request *hpcv1.ConfigureRequest, file *spec.Cluster, approve func(Change) error) (string, error) {
	if err := o.begin(ctx); err != nil {
		return "", err
	}
	stored, old, err := o.File(ctx)
	if err != nil {
		return "", err
	}
	if bytes.Equal(stored.GetFile(), request.GetFile()) && request.GetVaultLogin() == nil && request.GetPasswords() == nil {
		return "The cluster already has this file.", nil
	}
	status, err := o.status(ctx)
	if err != nil {
		return "", err
	}
	change := planChange(status, old, file)
	change.Old, request.HeadPrefix, request.Actor, request.Vacated = stored.GetFile(), stored.GetHeadPrefix(), o.Actor, true
	if err := o.check(ctx, request, old, file, change); err != nil {
		return "", err
	}
	if err := approve(change); err != nil {
		return "", err
	}
	err = o.Vacate(ctx, slices.Concat(change.Reshaped, change.Removed))
	if err == nil {
		err = o.Dismiss(ctx, change.Removed)
	}
	if err == nil {
		status, err = o.configure(ctx, request, status)
	}
	if len(change.Reshaped)+len(change.Removed) > 0 {
		err = errors.Join(err, reinstate(ctx))
	}
	if err == nil && len(change.Removed) > 0 {
		err = o.shutOut(ctx)
	}
	return "The cluster has the new file." + laterFor(names(status, isNotReady)), err
}

func planChange(status *hpcv1.Status, old, file *spec.Cluster) (change Change) {
	for _, member := range status.GetMembers() {
		name := member.GetHost().GetName()
		switch pool, index := spec.SplitNodeName(name); {
		case isHead(member):
			if !slices.Contains(file.HeadNames(), name) {
				change.Removed = append(change.Removed, name)
			}
		case !file.Provisioned() && (file.Pool(pool) == nil || index > *file.Pool(pool).Count):
			change.Removed = append(change.Removed, name)
		case old.Reshapes(file, pool) && !member.GetElastic():
			change.Reshaped = append(change.Reshaped, name)
		}
	}
	change.Reshaped = append(change.Reshaped, old.ReshapedElastic(file)...)
	return change
}

// check finds what would be refused, before any node is drained or removed for it.
func (o *Operator) check(ctx context.Context, request *hpcv1.ConfigureRequest, old, file *spec.Cluster, change Change) (err error) {
	if request.Accounts, err = users.Known(host.Host{}, file); err != nil {
		return err
	}
	if err := storage.CheckKernel(ctx, host.Host{}, file); err != nil {
		return err
	}
	if prefix, _ := netip.ParsePrefix(request.GetHeadPrefix()); file.Network.CIDR.IsValid() && file.Network.CIDR != prefix.Masked() {
		return errors.New("network.cidr cannot change")
	}
	request.DryRun, request.Leaving = true, change.Removed
	_, err = call(ctx, o.admin.Configure, request)
	if request.DryRun = false; err != nil || slices.Equal(old.Slurm.Lines(), file.Slurm.Lines()) {
		return err
	}
	return slurm.TrySettings(ctx, file.Slurm.Lines())
}

// configure fails if a machine that was ready before is not afterwards. The others are given time too, as the file may mend them.
func (o *Operator) configure(ctx context.Context, request *hpcv1.ConfigureRequest, before *hpcv1.Status) (*hpcv1.Status, error) {
	if _, err := call(ctx, o.admin.Configure, request); err != nil {
		return nil, err
	}
	// Nodes are told of a change only once the controller runs with it.
	for _, machines := range [][]string{readyHeads(before), names(before, isReady)} {
		if err := o.follow(ctx, machines); err != nil {
			return nil, fmt.Errorf("the head has the new file, but not all have followed:\n%w", err)
		}
	}
	latest, _ := o.watch(ctx, followLimit, func(status *hpcv1.Status) bool { return !slices.ContainsFunc(status.GetMembers(), isCatchingUp) })
	return latest, ctx.Err()
}

func isCatchingUp(member *hpcv1.Member) bool {
	state := member.GetState()
	return !member.Paused() && (state == hpcv1.MemberState_MEMBER_STATE_CONFIGURING || state == hpcv1.MemberState_MEMBER_STATE_FAILED && member.GetOutdated())
}

// follow waits for longer than followLimit while a machine says what it is at, such as installing packages or running a script.
func (o *Operator) follow(ctx context.Context, machines []string) error {
	const sayEvery = 5 * time.Second
	for began, busyAt, said := time.Now(), time.Now(), ""; ; {
		status, err := o.await(ctx, machines, sayEvery)
		at := slices.IndexFunc(status.GetMembers(), func(member *hpcv1.Member) bool {
			return member.GetState() == hpcv1.MemberState_MEMBER_STATE_CONFIGURING && !member.Passing() && !member.Paused()
		})
		if at >= 0 {
			busyAt = time.Now()
			if news := status.GetMembers()[at].GetHost().GetName() + ": " + status.GetMembers()[at].GetReason(); news != said {
				o.Say(news)
				said = news
			}
		}
		if err == nil || ctx.Err() != nil || slices.ContainsFunc(status.GetMembers(), hasFailed) || time.Since(busyAt) > followLimit || time.Since(began) > updateLimit {
			return err
		}
	}
}
