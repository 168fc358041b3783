package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hpcagent/proto/hpcv1"
)

// Progress is told how Up is going.
type Progress interface {
	// Phase starts a part of the work, whose time is measured.
	Phase(name string)
	Note(text string)
	Status(*hpcv1.Status)
}

// Up makes the cluster match source, and proves it with an MPI job whose output it returns.
// Nothing is changed unless approve returns nil. It can be interrupted at any point and run again.
func (c *Cluster) Up(ctx context.Context, source Source, approve func(Plan) error, progress Progress) (proof string, err error) {
	// A new cluster that cannot be made leaves no folder.
	if _, err := c.plan(source); err != nil && c.File == nil {
		return "", err
	}
	unlock, err := c.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := c.checkNotCatalog(); err != nil {
		return "", err
	}
	if source.File.OnCloud() {
		return c.upOnCloud(ctx, source, approve, progress)
	}
	return c.upLocally(ctx, source, approve, progress)
}

// Preview returns what Up would do.
func (c *Cluster) Preview(ctx context.Context, source Source, progress Progress) (plan Plan, err error) {
	if !source.File.OnCloud() {
		return c.plan(source)
	}
	seen := errors.New("seen")
	if _, err = c.Up(ctx, source, func(made Plan) error { plan = made; return seen }, progress); errors.Is(err, seen) {
		return plan, nil
	}
	return plan, err
}

// form takes machines that exist to a cluster that is proven.
func (c *Cluster) form(ctx context.Context, head *headConnection, change *change, progress Progress) (proof string, err error) {
	inUse, grace := c.state.formed(), failureGrace
	if inUse && slices.ContainsFunc(c.state.Machines, func(machine Machine) bool {
		return machine.isNew() && c.File.PoolOf(machine.Name).Role == c.File.FileServer()
	}) {
		// The others' mounts hang until the new one serves.
		grace = cloudBootLimit
	}
	progress.Phase("head")
	if inUse {
		// No node stays drained for a change that has failed.
		defer func() {
			if err != nil && ctx.Err() == nil {
				_ = head.sudo(ctx, nil, nil, headBinary, "vacate", "--undo")
			}
		}()
	}
	if !c.state.Machines[0].isNew() {
		reshaped := slices.DeleteFunc(slices.Clone(change.Vacated), func(name string) bool { return slices.Contains(c.intent.replace, name) })
		if err := head.vacate(ctx, reshaped, progress); err != nil {
			return "", err
		}
	}
	if err := c.handOver(ctx, head, change); err != nil {
		return "", err
	}
	if err := c.leaveCopy(ctx, head); err != nil {
		return "", err
	}
	if err := c.settleCredentials(ctx, head); err != nil && (change.needsKeyring || ctx.Err() != nil) {
		return "", err
	} else if err != nil {
		progress.Note("the password and the management key stay as they are: " + err.Error())
	}
	progress.Phase("nodes")
	if err := c.awaitReady(ctx, head, grace, progress); err != nil {
		return "", err
	}
	progress.Phase("verify")
	verify := []string{headBinary, "verify"}
	if inUse || change.KeptHomes {
		verify = append(verify, "--idle")
		if err := head.sudo(ctx, nil, nil, headBinary, "vacate", "--undo"); err != nil {
			return "", err
		}
	}
	var output strings.Builder
	err = c.withAutoscaler(ctx, head, c.File, progress, func() error { return head.sudo(ctx, nil, &output, verify...) })
	return output.String(), err
}

// awaitReady ends when all machines are ready, or when one has failed and stays so for grace, or stays silent.
func (c *Cluster) awaitReady(ctx context.Context, head *headConnection, grace time.Duration, progress Progress) error {
	var trouble error
	var newHostKeys bool
	patience := c.patience(grace, time.Now())
	err := c.watchThrough(ctx, head, func(status *hpcv1.Status) bool {
		progress.Status(status)
		newHostKeys = c.noteHostKeys(status) || newHostKeys
		trouble = patience.giveUp(status, !c.File.OnCloud() && c.Running() < len(c.state.Machines), time.Now())
		return trouble == nil && !status.Ready()
	})
	if newHostKeys && err == nil {
		err = c.leaveCopy(ctx, head)
	}
	if trouble != nil {
		return fmt.Errorf("%w\nThe machines are left running: mend the cause and run 'up' again, or run 'hpcagent down'", trouble)
	}
	return err
}
