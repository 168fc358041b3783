// Package converge runs an agent's steps: each as soon as those it needs are done, and again when told to look.
package converge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hpcagent/proto/hpcv1"
)

// Facts is what the head has said. A step may keep a Facts; nothing in one changes.
type Facts struct {
	*hpcv1.Desired
	// Joined lists nodes in the order of joining. On a node it is empty if all addresses are planned.
	Joined []*hpcv1.Host
}

// IsHead reports whether this machine is a head.
func (f Facts) IsHead() bool { return f.GetPool() == "" }

// Leads reports whether this machine is the head that leads, as a lone one always does.
func (f Facts) Leads() bool { return f.GetSelf().GetName() == f.GetHead().GetName() }

// AllHeads lists the heads in the order in which Slurm tries them.
func (f Facts) AllHeads() []*hpcv1.Host {
	if all := f.GetHeads().GetAll(); len(all) > 0 {
		return all
	}
	return []*hpcv1.Host{f.GetHead()}
}

// IsStorageNode reports whether this machine serves the homes and the shares in place of the head.
func (f Facts) IsStorageNode() bool { return f.GetRole() == hpcv1.Role_ROLE_STORAGE }

// HasSlurm reports whether the cluster has a scheduler.
func (f Facts) HasSlurm() bool { return !f.GetNoScheduler() }

// ServesHome reports whether this machine exports the homes.
func (f Facts) ServesHome() bool {
	isServer := f.IsStorageNode() || f.IsHead() && !f.GetHome().GetOnStorageNode()
	return isServer && f.GetHome().GetKind() == hpcv1.HomeKind_HOME_KIND_HEAD
}

// AwaitsExports reports whether the head has yet to let this node mount. A storage node lets in all that are planned.
func (f Facts) AwaitsExports() bool { return !f.GetAdmitted() && !f.GetHome().GetOnStorageNode() }

// ServesNFS reports whether this machine exports anything.
func (f Facts) ServesNFS() bool { return f.ServesHome() || len(f.GetStorage().GetShares()) > 0 }

// MountsHome reports whether the homes are on another machine.
func (f Facts) MountsHome() bool {
	return !f.ServesHome() && f.GetHome().GetKind() != hpcv1.HomeKind_HOME_KIND_LOCAL
}

// Sudoers names the users who have sudo.
func (f Facts) Sudoers() (names []string) {
	for _, user := range f.GetUsers() {
		if user.GetSudo() {
			names = append(names, user.GetName())
		}
	}
	return names
}

func (f Facts) lastJoined() *hpcv1.Host {
	if len(f.Joined) == 0 {
		return nil
	}
	return f.Joined[len(f.Joined)-1]
}

// Topic is a reason for a step to look again. The name of a systemd unit is one too.
type Topic string

// The topics besides units.
const (
	Joins     Topic = "joins"
	Addresses Topic = "addresses"
	HeadTime  Topic = "head time"
	Mounts    Topic = "mounts"
	// Another step has come to a new outcome.
	Outcomes Topic = "outcomes"
	// Every step watches this one.
	Files Topic = "files"
)

// LookEvery is how often most things that give no event are looked at.
const LookEvery = 15 * time.Second

// Step looks at one part of the machine, compares it with the facts and fixes it. Its second run changes nothing.
type Step struct {
	Name  string
	Needs []string
	// Watches is what makes it run again, besides a change of the desired state.
	Watches []Topic
	// Every, unless zero, is for what gives no event. Such a step must start no program to look.
	Every time.Duration
	// Wanted, if set, says whether the cluster uses the step. If not, it still runs to take back what it did, and is then not shown.
	Wanted func(Facts) bool
	// Run may return a remark for the admin, such as what this host cannot do. It never runs twice at once.
	Run func(ctx context.Context, facts Facts) (remark string, err error)
}

// OnlyIf makes a step that has nothing to take back do nothing unless it is wanted.
func (s Step) OnlyIf(wanted func(Facts) bool) Step {
	run := s.Run
	s.Wanted, s.Run = wanted, func(ctx context.Context, facts Facts) (string, error) {
		if !wanted(facts) {
			return "", nil
		}
		return run(ctx, facts)
	}
	return s
}

type waitError struct {
	error
	// Zero waits for a change of facts, with no limit and no retries.
	patience time.Duration
}

func (e waitError) Unwrap() error { return e.error }

// WaitFor says that the step cannot go on until the head sends more.
func WaitFor(what string) error { return waitError{error: errors.New("waiting for " + what)} }

// Patiently marks err, unless it is nil, as likely to pass: the step only fails once it has lasted that long.
func Patiently(patience time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return waitError{err, patience}
}

type progressKey struct{}

// WithProgress has Progress go to show.
func WithProgress(ctx context.Context, show func(string)) context.Context {
	return context.WithValue(ctx, progressKey{}, show)
}

// Persist is for a step's work outside an engine. It tries again for as long as an error from Patiently allows.
func Persist(ctx context.Context, try func() error) error {
	for began := time.Now(); ; time.Sleep(firstRetryAfterFailure) {
		err := try()
		if wait, _ := errors.AsType[waitError](err); time.Since(began) >= wait.patience || ctx.Err() != nil {
			return err
		}
	}
}

// Progress shows what a slow step is doing.
func Progress(ctx context.Context, format string, args ...any) {
	if show, ok := ctx.Value(progressKey{}).(func(string)); ok {
		show(fmt.Sprintf(format, args...))
	}
}
