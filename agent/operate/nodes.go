package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

func (o *Operator) checkNodes(ctx context.Context, nodes []string) error {
	status, err := o.watch(ctx, daemonPatience, func(*hpcv1.Status) bool { return true })
	known := names(status, func(member *hpcv1.Member) bool { return member.GetPool() != "" || len(names(status, isHead)) > 1 })
	for _, pool := range status.GetPools() {
		for index := 1; pool.GetScaling() != nil && index <= int(pool.GetCount()); index++ {
			known = append(known, spec.NodeName(pool.GetName(), index))
		}
	}
	for _, node := range nodes {
		if err == nil && !slices.Contains(known, node) {
			err = fmt.Errorf("there is no node %q; 'hpcagent status' lists them", node)
		}
	}
	return err
}

// Drain keeps new jobs off the nodes until Resume.
func (o *Operator) Drain(ctx context.Context, nodes []string, reason string) (string, error) {
	if err := o.checkNodes(ctx, nodes); err != nil {
		return "", err
	}
	if _, file, err := o.File(ctx); err != nil || slices.ContainsFunc(nodes, func(node string) bool { return !file.HasSlurm() || file.PoolOf(node).Role != spec.RoleCompute }) {
		return "", cmp.Or(err, errors.New("only a node that runs Slurm's jobs can be drained"))
	}
	if err := slurm.Drain(ctx, nodes, fmt.Sprintf("%s (%s)", reason, o.Actor)); err != nil {
		return "", err
	}
	jobs, err := slurm.Jobs(ctx, nodes)
	return fmt.Sprintf("Drained %s. Jobs that still run there: %d.", spec.Few(nodes), len(jobs)), err
}

// Resume puts drained nodes back in service, if they are fit for it.
func (o *Operator) Resume(ctx context.Context, nodes []string) (string, error) {
	if err := o.checkNodes(ctx, nodes); err != nil {
		return "", err
	}
	status, err := o.status(ctx)
	if failed := only(status, nodes).Describe(hpcv1.MemberState_MEMBER_STATE_FAILED); failed != nil {
		err = fmt.Errorf("nothing was resumed, as a node is unfit:\n%w", failed)
	}
	if err != nil {
		return "", err
	}
	return "Resumed " + spec.Few(nodes) + ".", slurm.Resume(ctx, nodes)
}

// Remove is for machines that the admin already had. Unless they are known to be gone they keep the munge key, so that is replaced.
func (o *Operator) Remove(ctx context.Context, nodes []string, gone bool, approve func() error) (string, error) {
	approve, onlyLostHeads := sync.OnceValue(approve), gone && len(spec.HeadsAmong(nodes)) == len(nodes)
	// Nothing else can be asked without a leader.
	if _, _, err := o.File(ctx); gone && hpcv1.ReasonOf(err) == hpcv1.Reason_REASON_NO_LEADER {
		if err := approve(); err != nil {
			return "", err
		}
		if err := o.ConfirmGone(ctx, nodes); err != nil {
			return "", err
		}
	} else if err != nil {
		return "", err
	}
	if err := errors.Join(o.begin(ctx), o.checkNodes(ctx, nodes)); err != nil {
		return "", err
	}
	if _, file, err := o.File(ctx); err != nil || file.Provisioned() && !onlyLostHeads {
		return "", errors.Join(err, errors.New("'up' makes this cluster's machines; run this on an admin's machine"))
	}
	if err := approve(); err != nil {
		return "", err
	}
	if err := o.Dismiss(ctx, nodes); err != nil {
		return "", err
	}
	status, err := o.status(ctx)
	if err == nil && !gone {
		err = o.Vacate(ctx, nodes)
	}
	if err == nil {
		_, err = call(ctx, o.admin.RemoveNodes, &hpcv1.RemoveNodesRequest{Names: nodes, Actor: o.Actor})
	}
	if err != nil {
		return "", errors.Join(err, reinstate(ctx))
	}
	_, err = o.await(ctx, names(status, isReady), followLimit)
	// Slurm remembers a drain by name, and would keep the next node of that name out.
	if err = errors.Join(err, reinstate(ctx)); !gone {
		err = errors.Join(err, o.shutOut(ctx))
	}
	if !gone && len(spec.HeadsAmong(nodes)) > 0 {
		o.Say("a head holds all of the cluster's keys, so wipe " + hpcv1.HeadState + " there")
	}
	return "Removed " + spec.Few(nodes) + ".", err
}

func (o *Operator) shutOut(ctx context.Context) error {
	result, err := o.RotateMunge(ctx, false)
	if errors.Is(err, errNoMunge) {
		return nil
	} else if err != nil {
		return fmt.Errorf("what was removed still has the munge key, so run 'hpcagent rotate munge' soon: %w", err)
	}
	o.Say(result)
	return nil
}

// Replace removes a node, and returns a token for the machine that is to take its place.
func (o *Operator) Replace(ctx context.Context, node string, gone bool, approve func() error) (token string, err error) {
	result, err := o.Remove(ctx, []string{node}, gone, approve)
	if err != nil {
		return "", err
	}
	if _, file, err := o.File(ctx); err != nil || file.Provisioned() {
		return result + " For a new machine, run 'hpcagent node replace " + node + "' on an admin's machine.", err
	}
	o.Say(result + " Run 'hpcagent join' with this token on the machine that takes its place:")
	pool, _ := spec.SplitNodeName(node)
	response, err := call(ctx, o.admin.CreateToken, &hpcv1.CreateTokenRequest{Pool: pool, ForHead: spec.IsHead(node), Lifetime: durationpb.New(time.Hour)})
	return response.GetToken(), err
}

// Unpause lets pools start nodes again at once.
func (o *Operator) Unpause(ctx context.Context, pools []string) (string, error) {
	_, err := call(ctx, o.admin.Scale, &hpcv1.ScaleRequest{Action: hpcv1.ScaleAction_SCALE_ACTION_UNPAUSE, Names: pools, Actor: o.Actor})
	return "These start nodes again: " + spec.Few(pools) + ".", err
}

// Retire returns once elastic nodes have finished their jobs and lost their machines. They take no more until they are reinstated.
func (o *Operator) Retire(ctx context.Context, nodes []string) error {
	for told := false; ; time.Sleep(300 * time.Millisecond) {
		// Slurm lifts a drain as it powers a node down, so this is done again each time.
		if err := o.Vacate(ctx, nodes); err != nil {
			return err
		}
		fleet, err := hpcv1.GetFleet(ctx, o.admin)
		leases := slices.DeleteFunc(fleet.GetLeases(), func(lease *hpcv1.Lease) bool { return !slices.Contains(nodes, lease.GetName()) })
		if err != nil {
			return err
		} else if len(leases) == 0 {
			return o.Vacate(ctx, nodes)
		}
		var live []string
		for _, lease := range leases {
			if lease.Live() {
				live = append(live, lease.GetName())
			}
		}
		if err := slurm.PowerDown(ctx, live); err != nil {
			return err
		}
		if !told {
			told = true
			o.Say("waiting for the autoscaler to delete the machines of nodes that go")
		}
	}
}
