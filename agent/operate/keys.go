package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// How long machines get for one step of a rotation. It covers a head that is lost, and a backup controller taking over.
const rotationLimit = time.Minute

var errNoMunge = errors.New("a cluster with no scheduler has no munge key in use")

// rotation counts its steps, so that one whose answer was lost is not taken twice.
type rotation struct {
	*Operator
	version uint32
	// Those that were ready at the start, and must be at the end.
	machines []string
}

func (o *Operator) beginRotation(ctx context.Context) (r *rotation, absent *hpcv1.Status, err error) {
	if err := o.begin(ctx); err != nil {
		return nil, nil, err
	}
	status, err := o.status(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := leaderOf(status).Unready(); err != nil {
		return nil, nil, fmt.Errorf("nothing was changed: %w", err)
	}
	return &rotation{o, status.GetKeysVersion(), names(status, isReady)}, only(status, names(status, isNotReady)), nil
}

func (r *rotation) take(ctx context.Context, step hpcv1.KeyStep, lead time.Duration) error {
	_, err := call(ctx, r.admin.ChangeKeys, &hpcv1.ChangeKeysRequest{Step: step, Version: r.version, Lead: durationpb.New(lead), Actor: r.Actor})
	// No other operation has had a turn, so it was this step that changed them.
	if err == nil || hpcv1.ReasonOf(err) == hpcv1.Reason_REASON_OUTDATED_KEYS {
		r.version++
		return nil
	}
	return err
}

func (r *rotation) takeAndAwait(ctx context.Context, step hpcv1.KeyStep, lead time.Duration) error {
	if err := r.take(ctx, step, lead); err != nil {
		return err
	}
	_, err := r.await(ctx, r.machines, rotationLimit+lead)
	return err
}

// RotateMunge gives all machines the next key, has them switch at one instant, and goes back unless each then proves it to the controller.
// A node that is not ready stops it if a job runs there, unless force is set.
func (o *Operator) RotateMunge(ctx context.Context, force bool) (string, error) {
	r, absent, err := o.beginRotation(ctx)
	if err != nil {
		return "", err
	}
	if absent.GetNoScheduler() {
		return "", errNoMunge
	}
	left := names(absent, isNotReady)
	// A backup controller may be taking over.
	if len(spec.HeadsAmong(slices.Concat(r.machines, left))) > 1 {
		if err := slurm.AwaitController(ctx); err != nil {
			return "", fmt.Errorf("nothing was changed: %w", err)
		}
	}
	if err := r.holdBack(ctx, absent, force); err != nil {
		return "", err
	}
	began := time.Now()
	if err := r.takeAndAwait(ctx, hpcv1.KeyStep_KEY_STEP_STAGE_MUNGE, 0); err != nil {
		return "", errors.Join(fmt.Errorf("the munge key stays as it is, as not all machines took the next one:\n%w", err),
			r.take(context.WithoutCancel(ctx), hpcv1.KeyStep_KEY_STEP_FINISH_MUNGE, 0))
	}
	// From here on an interrupt would leave the key unproven. Staging has shown how long word takes to reach all.
	ctx, lead := context.WithoutCancel(ctx), min(200*time.Millisecond+2*time.Since(began), 20*time.Second)
	if err = r.takeAndAwait(ctx, hpcv1.KeyStep_KEY_STEP_SWITCH_MUNGE, lead); err != nil {
		r.Say("the new munge key does not work everywhere; going back to the one from before")
		err = fmt.Errorf("the munge key from before is in use again, as the new one failed:\n%w", err)
		if undone := r.goBack(ctx, lead); undone != nil {
			err = fmt.Errorf("%w\nNot all machines are well with that one yet:\n%w", err, undone)
		}
	}
	if err := errors.Join(err, r.take(ctx, hpcv1.KeyStep_KEY_STEP_FINISH_MUNGE, 0)); err != nil {
		return "", err
	}
	_, _ = r.await(ctx, r.machines, rotationLimit) // they only forget the old key
	return fmt.Sprintf("The munge key is replaced on %d machines, and Slurm takes it from each.%s", len(r.machines), laterFor(left)), nil
}

// goBack is a rotation like the first, so that the machines on which the new key works read both meanwhile.
func (r *rotation) goBack(ctx context.Context, lead time.Duration) error {
	status, err := r.status(ctx)
	if err = errors.Join(err, r.take(ctx, hpcv1.KeyStep_KEY_STEP_STAGE_EARLIER_MUNGE, 0)); err != nil {
		return err
	}
	_, _ = r.await(ctx, names(status, isReady), rotationLimit) // those that are late switch all the same
	return r.takeAndAwait(ctx, hpcv1.KeyStep_KEY_STEP_UNDO_MUNGE, lead)
}

// holdBack drains the nodes that will miss the switch, so that they take no work until they have the key.
func (r *rotation) holdBack(ctx context.Context, absent *hpcv1.Status, force bool) error {
	left := names(absent, isNotReady)
	if err := slurm.HoldBack(ctx, left, "has not been told of the next munge key"); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if jobs, err := slurm.Jobs(ctx, left); err != nil || len(jobs) == 0 || force {
		return err
	}
	busy := slices.DeleteFunc(left, func(node string) bool { jobs, _ := slurm.Jobs(ctx, []string{node}); return len(jobs) == 0 })
	return fmt.Errorf("the munge key stays as it is, as jobs run on nodes that would miss the switch and lose them; mend those, or add --force:\n%w",
		only(absent, busy).Unready())
}

func laterFor(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return " These follow when they are back: " + spec.Few(nodes) + "."
}

// RotateCerts replaces the authority. The old one vouches for the new, so no node can be left behind and there is nothing to undo.
func (o *Operator) RotateCerts(ctx context.Context) (string, error) {
	r, absent, err := o.beginRotation(ctx)
	if err != nil {
		return "", err
	}
	if err := r.takeAndAwait(ctx, hpcv1.KeyStep_KEY_STEP_REPLACE_AUTHORITY, 0); err != nil {
		return "", fmt.Errorf("the authority is replaced, but these have not come back yet; their jobs do not depend on it:\n%w", err)
	}
	return fmt.Sprintf("The certificate authority is replaced, and %d machines use the new one.%s\nNodes will not accept a head from an earlier backup, so take a new one.",
		len(r.machines), laterFor(names(absent, isNotReady))), nil
}
