package headd

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hpcagent/proto/hpcv1"
)

// roster is what the agents last said. It lives in memory only; they say it again when they reconnect.
type roster struct {
	mutex    sync.Mutex
	present  map[string]*presence
	lastSeen map[string]time.Time
	refusals map[string]string
	changed  chan struct{}
}

// presence is one agent's stream.
type presence struct {
	name     string
	measured *hpcv1.Shape
	cancel   context.CancelCauseFunc
	state    hpcv1.MemberState
	reason   string
	remarks  []*hpcv1.Step
}

func newRoster() *roster {
	return &roster{present: map[string]*presence{}, lastSeen: map[string]time.Time{}, refusals: map[string]string{}}
}

// changes returns a channel that is closed at the next change.
func (r *roster) changes() <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

func (r *roster) update(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// connect ends the agent's earlier stream, which may have died without a word.
func (r *roster) connect(name string, measured *hpcv1.Shape, cancel context.CancelCauseFunc) *presence {
	fresh := &presence{name: name, measured: measured, cancel: cancel}
	fresh.state, fresh.reason = hpcv1.Summarize(nil)
	r.update(func() {
		if earlier := r.present[name]; earlier != nil {
			earlier.cancel(errReplaced)
		}
		r.present[name] = fresh
	})
	return fresh
}

func (r *roster) disconnect(agent *presence) {
	r.update(func() {
		if r.present[agent.name] == agent {
			delete(r.present, agent.name)
			r.lastSeen[agent.name] = time.Now()
		}
	})
}

func (r *roster) report(agent *presence, steps []*hpcv1.Step) {
	var remarks []*hpcv1.Step
	for _, step := range steps {
		if step.GetState() == hpcv1.StepState_STEP_STATE_DONE && step.GetDetail() != "" {
			remarks = append(remarks, step)
		}
	}
	r.update(func() {
		agent.state, agent.reason = hpcv1.Summarize(steps)
		agent.remarks = remarks
	})
}

// refused keeps the cause for a planned node, which has no other way to tell it.
func (r *roster) refused(name, address string, cause error) {
	r.update(func() { r.refusals[name] = fmt.Sprintf("join from %s: %v", address, cause) })
}

// describe fills in a member's state.
func (r *roster) describe(member *hpcv1.Member, joined bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	name := member.GetHost().GetName()
	seen, wasSeen := r.lastSeen[name]
	switch agent := r.present[name]; {
	case agent != nil:
		member.State, member.Reason = agent.state, agent.reason
		member.Steps, member.Measured = agent.remarks, agent.measured
	case wasSeen:
		member.State = hpcv1.MemberState_MEMBER_STATE_OFFLINE
		member.Reason = "its agent has not been connected since " + seen.UTC().Format(time.RFC3339)
	case joined:
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_OFFLINE, "its agent has not connected yet"
	case r.refusals[name] != "":
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_FAILED, r.refusals[name]
	default:
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_WAITING, "has not joined yet"
	}
}
