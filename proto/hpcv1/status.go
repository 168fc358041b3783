package hpcv1

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Word is the state as users read it.
func (s MemberState) Word() string {
	return strings.ToLower(strings.TrimPrefix(s.String(), "MEMBER_STATE_"))
}

// Word is the state as users read it.
func (s StepState) Word() string {
	return strings.ToLower(strings.TrimPrefix(s.String(), "STEP_STATE_"))
}

// Word is the role as users read it.
func (r Role) Word() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(r.String(), "ROLE_")), "_", "-")
}

// Ready reports whether every machine is.
func (s *Status) Ready() bool {
	return len(s.GetMembers()) > 0 && !slices.ContainsFunc(s.GetMembers(), func(member *Member) bool {
		return member.GetState() != MemberState_MEMBER_STATE_READY
	})
}

// Describe names the machines that are in one of the states, a line each with its reason. It is nil if there are none.
func (s *Status) Describe(states ...MemberState) error {
	var lines []error
	for _, member := range s.GetMembers() {
		if slices.Contains(states, member.GetState()) {
			lines = append(lines, errors.New(member.GetHost().GetName()+": "+member.GetReason()))
		}
	}
	return errors.Join(lines...)
}

// Unready describes the machines that are not ready.
func (s *Status) Unready() error {
	return s.Describe(MemberState_MEMBER_STATE_WAITING, MemberState_MEMBER_STATE_CONFIGURING,
		MemberState_MEMBER_STATE_FAILED, MemberState_MEMBER_STATE_OFFLINE)
}

// DropLostHeads lets work go on when one of several heads is lost. That head follows when it is back.
func (s *Status) DropLostHeads() *Status {
	s.Members = slices.DeleteFunc(s.GetMembers(), (*Member).GetLost)
	return s
}

// Summarize gives a machine's state from its steps. The reason names the step at the root of the trouble.
func Summarize(steps []*Step) (state MemberState, reason string) {
	var running []string
	var waiting *Step
	done := len(steps) > 0
	for _, step := range steps {
		done = done && step.GetState() == StepState_STEP_STATE_DONE && !step.GetOutdated()
		switch {
		case step.GetState() == StepState_STEP_STATE_FAILED:
			return MemberState_MEMBER_STATE_FAILED, step.GetName() + ": " + step.GetDetail()
		case step.GetState() == StepState_STEP_STATE_RUNNING && step.GetDetail() == "":
			running = append(running, step.GetName())
		case step.GetState() != StepState_STEP_STATE_DONE && step.GetDetail() != "" && waiting == nil:
			waiting = step
		}
	}
	switch {
	case done:
		return MemberState_MEMBER_STATE_READY, ""
	case waiting != nil:
		return MemberState_MEMBER_STATE_CONFIGURING, waiting.GetName() + ": " + waiting.GetDetail()
	case len(running) > 0:
		return MemberState_MEMBER_STATE_CONFIGURING, strings.Join(running, ", ")
	default:
		return MemberState_MEMBER_STATE_CONFIGURING, "checking"
	}
}

// NotConnectedYet is the reason of a machine that this run of the head daemon has not heard from.
const NotConnectedYet = "its agent has not connected yet"

// Passing reports whether a machine is only taking up a change, or has yet to find a head daemon that has just started.
func (m *Member) Passing() bool {
	return m.GetReason() == NotConnectedYet || m.GetState() == MemberState_MEMBER_STATE_CONFIGURING && !strings.Contains(m.GetReason(), ": ")
}

// PausedStep is listed first, and waits, while an admin has paused the agent.
const PausedStep = "paused"

// Paused reports whether a machine waits for that to end.
func (m *Member) Paused() bool { return strings.HasPrefix(m.GetReason(), PausedStep+": ") }

var particulars = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|\d+(\.\d+){3}(:\d+)?|-\d{3,}\b|\b[\d.hm]*\d(s|ms|µs)\b`)

// Cause is a reason without its times, addresses and nodes' numbers, so that it is the same on machines with the same trouble.
func Cause(reason string) string { return particulars.ReplaceAllString(reason, "*") }
