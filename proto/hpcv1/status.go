package hpcv1

import (
	"slices"
	"strings"
)

// Word is the state as users read it.
func (s MemberState) Word() string {
	return strings.ToLower(strings.TrimPrefix(s.String(), "MEMBER_STATE_"))
}

// Word is the state as users read it.
func (s StepState) Word() string { return strings.ToLower(strings.TrimPrefix(s.String(), "STEP_STATE_")) }

// Ready reports whether every machine is.
func (s *Status) Ready() bool {
	return len(s.GetMembers()) > 0 && !slices.ContainsFunc(s.GetMembers(), func(member *Member) bool {
		return member.GetState() != MemberState_MEMBER_STATE_READY
	})
}

// Summarize gives a machine's state from its steps. The reason names the step at the root of the trouble.
func Summarize(steps []*Step) (state MemberState, reason string) {
	var running []string
	var waiting *Step
	done := len(steps) > 0
	for _, step := range steps {
		done = done && step.GetState() == StepState_STEP_STATE_DONE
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
		return MemberState_MEMBER_STATE_CONFIGURING, "starting"
	}
}
