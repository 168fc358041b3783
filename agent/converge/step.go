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

// IsHead reports whether this machine is the head.
func (f Facts) IsHead() bool { return f.GetPool() == "" }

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
	// Every step watches this one.
	Files Topic = "files"
)

// Step looks at one part of the machine, compares it with the facts and fixes it. Its second run changes nothing.
type Step struct {
	Name  string
	Needs []string
	// Watches is what makes it run again, besides a change of the desired state.
	Watches []Topic
	// Every, unless zero, is for what gives no event. Such a step must start no program to look.
	Every time.Duration
	// Run may return a remark for the admin, such as what this host cannot do. It never runs twice at once.
	Run func(ctx context.Context, facts Facts) (remark string, err error)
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

// Progress shows what a slow step is doing.
func Progress(ctx context.Context, format string, args ...any) {
	if show, ok := ctx.Value(progressKey{}).(func(string)); ok {
		show(fmt.Sprintf(format, args...))
	}
}
