package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hpcagent/proto/hpcv1"
)

const (
	// Longer than an agent's wait between tries, so a fault that the admin has just mended is not reported again.
	failureGrace = 20 * time.Second
	formingLimit = 45 * time.Minute
)

// Progress is told how Up is going.
type Progress interface {
	// Phase starts a part of the work, whose time is measured.
	Phase(name string)
	Note(text string)
	Status(*hpcv1.Status)
}

// Up makes the cluster match source, and proves it with an MPI job whose output it returns.
// It can be interrupted at any point and run again.
func (c *Cluster) Up(ctx context.Context, source Source, progress Progress) (proof string, err error) {
	unlock, err := c.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	plan, err := c.Plan(source)
	if err != nil {
		return "", err
	}
	if plan.Create {
		if err := c.seed(source, plan.Machines); err != nil {
			return "", err
		}
	}
	progress.Phase("image")
	if err := c.vms().PrepareImage(ctx, progress.Note); err != nil {
		// If no machine was ever started nothing is lost by forgetting them, and the next 'up' may bring another file.
		if c.state.SSHAddress == "" {
			err = errors.Join(err, c.remove(context.WithoutCancel(ctx), c.Homes() == ""))
		}
		return "", err
	}
	progress.Phase("boot")
	head, err := c.boot(ctx, progress)
	if err != nil {
		return "", err
	}
	defer head.close()
	progress.Phase("head")
	if err := c.handOver(ctx, head, source); err != nil {
		return "", err
	}
	progress.Phase("nodes")
	if err := c.awaitReady(ctx, head, progress); err != nil {
		return "", err
	}
	progress.Phase("verify")
	var output strings.Builder
	err = head.verify(ctx, &output)
	return output.String(), err
}

// awaitReady ends when all machines are ready, or when one has failed and stays so.
func (c *Cluster) awaitReady(ctx context.Context, head *headConnection, progress Progress) error {
	var trouble error
	began, calmAt := time.Now(), time.Now()
	err := c.watchThrough(ctx, head, func(status *hpcv1.Status) bool {
		progress.Status(status)
		failed := status.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED)
		if c.Running() < len(c.state.Machines) {
			failed = status.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED, hpcv1.MemberState_MEMBER_STATE_OFFLINE)
		}
		switch {
		case failed == nil:
			calmAt = time.Now()
		case time.Since(calmAt) > failureGrace:
			trouble = failed
		}
		if trouble == nil && time.Since(began) > formingLimit {
			trouble = status.Unready()
		}
		return trouble == nil && !status.Ready()
	})
	if trouble != nil {
		return fmt.Errorf("%w\nThe machines are left running: mend the cause and run 'up' again, or run 'hpcagent down'", trouble)
	}
	return err
}

// Verify runs the proof on the head.
func (c *Cluster) Verify(ctx context.Context, out io.Writer) error {
	if err := c.checkUp(); err != nil {
		return err
	}
	head, err := c.dialHead(ctx)
	if err != nil {
		return fmt.Errorf("head: %s", c.statusWithoutHead(err).GetMembers()[0].GetReason())
	}
	defer head.close()
	return head.verify(ctx, out)
}

func (h *headConnection) verify(ctx context.Context, out io.Writer) error {
	return h.sudo(ctx, nil, out, headBinary, "verify")
}
