package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/agent/converge"
	"hpcagent/agent/link"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
)

// followFleet acts on the head that leads. It keeps Slurm's elastic nodes and the head daemon's leases in line, whichever of the two has missed something.
func (a *Agent) followFleet(ctx context.Context) {
	changed := make(chan struct{}, 1)
	connection, err := link.DialAdmin(hpcv1.AdminSocket)
	if err != nil {
		a.log.Error(err.Error())
		return
	}
	defer connection.Close()
	head := hpcv1.NewAdminServiceClient(connection)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			// The link reports a head daemon that is away.
			_ = hpcv1.WatchFleet(ctx, head, false, func(*hpcv1.Fleet) bool {
				select {
				case changed <- struct{}{}:
				default:
				}
				return true
			})
		}
	}()
	explaining := true
	for next := time.After(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-next:
		case <-changed:
			// Nodes come and go in waves, and Slurm is asked once for each.
			time.Sleep(300 * time.Millisecond)
		}
		facts := a.standing().Facts
		if next = time.After(converge.LookEvery); slurm.Scales(facts) && facts.Leads() && !a.engine.Paused() {
			if soon, err := alignFleet(ctx, head, &explaining); soon || err != nil {
				next = time.After(2 * time.Second)
			}
		}
	}
}

// alignFleet looks at the queue only while explaining, and once more to take the explanations back.
func alignFleet(ctx context.Context, head hpcv1.AdminServiceClient, explaining *bool) (soon bool, err error) {
	asked := time.Now()
	nodes, err := slurm.ElasticNodes(ctx)
	if err != nil {
		return false, err
	}
	fleet, err := hpcv1.GetFleet(ctx, head)
	if err != nil {
		return false, err
	}
	differences := slurm.Compare(nodes, fleet)
	for _, request := range []*hpcv1.ScaleRequest{
		{Action: hpcv1.ScaleAction_SCALE_ACTION_RESUME, Names: differences.Resume},
		// Slurm may have resumed a node since it was asked.
		{Action: hpcv1.ScaleAction_SCALE_ACTION_SUSPEND, Names: differences.Suspend, UnchangedSince: timestamppb.New(asked)},
	} {
		if len(request.GetNames()) > 0 {
			_, scaleErr := head.Scale(ctx, request)
			err = errors.Join(err, scaleErr)
		}
	}
	err = errors.Join(err, differences.Apply(ctx))
	closed := slices.ContainsFunc(fleet.GetPools(), func(pool *hpcv1.PoolRecord) bool { return pool.GetClosed() != "" })
	if closed || *explaining {
		*explaining, err = closed, errors.Join(err, slurm.ExplainWaits(ctx, fleet))
	}
	backsOff := slices.ContainsFunc(fleet.GetPools(), func(pool *hpcv1.PoolRecord) bool { return pool.GetClosed() != "" && !pool.GetPaused() })
	return differences.Unsettled() || backsOff, err
}
