package headd

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// roster is what the agents last said. It lives in memory only; they say it again when they reconnect.
type roster struct {
	mutex    sync.Mutex
	present  map[string]*presence
	lastSeen map[string]time.Time
	// By the hash of the token.
	refusals   map[string]string
	changed    chan struct{}
	autoscaler attendant
}

// presence is one agent's stream.
type presence struct {
	name     string
	measured *hpcv1.Shape
	removed  []uint64
	cancel   context.CancelCauseFunc
	tasks    chan *hpcv1.Task
	state    hpcv1.MemberState
	reason   string
	remarks  []*hpcv1.Step
	// The desired state that the report is about, and the step that lets people in.
	generation uint64
	logins     *hpcv1.Step
	oldFailure bool
	inScript   bool
	// A head's, where there are several.
	controller *hpcv1.Controller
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
func (r *roster) connect(name string, hello *hpcv1.SyncRequest, cancel context.CancelCauseFunc) *presence {
	fresh := &presence{name: name, measured: hello.GetMeasured(), removed: hello.GetRemoved(), cancel: cancel, tasks: make(chan *hpcv1.Task, maxStreamsPerNode)}
	fresh.state, fresh.reason = hpcv1.Summarize(nil)
	r.update(func() {
		if earlier := r.present[name]; earlier != nil {
			earlier.cancel(errReplaced)
		}
		r.present[name] = fresh
	})
	return fresh
}

func (r *roster) has(name string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.present[name] != nil
}

func (r *roster) disconnect(agent *presence) {
	r.update(func() {
		if r.present[agent.name] == agent {
			delete(r.present, agent.name)
			r.lastSeen[agent.name] = time.Now()
		}
	})
}

func (r *roster) report(agent *presence, report *hpcv1.SyncRequest) {
	var remarks []*hpcv1.Step
	var logins *hpcv1.Step
	var onSSH string
	var oldFailure, inScript bool
	for _, step := range report.GetSteps() {
		oldFailure = oldFailure || step.GetState() == hpcv1.StepState_STEP_STATE_FAILED && step.GetOutdated()
		switch step.GetName() {
		case hpcv1.ScriptsStep:
			inScript = step.GetState() == hpcv1.StepState_STEP_STATE_RUNNING && step.GetDetail() != ""
		case hpcv1.SSHStep:
			onSSH = step.GetDetail()
		case hpcv1.LoginsStep:
			logins = proto.CloneOf(step)
			logins.Detail = cmp.Or(step.GetDetail(), onSSH)
		}
		if step.GetState() == hpcv1.StepState_STEP_STATE_DONE && step.GetDetail() != "" {
			remarks = append(remarks, step)
		}
	}
	r.update(func() {
		agent.state, agent.reason = hpcv1.Summarize(report.GetSteps())
		agent.remarks, agent.generation, agent.logins, agent.oldFailure = remarks, report.GetGeneration(), logins, oldFailure
		agent.inScript = inScript
	})
}

// logins returns the outcome of the leader's step for logins, or nil if that is not yet for the newest view.
// It also says whether another connected machine is still at that step.
func (r *roster) logins(newest *view, leader string) (ofHead *hpcv1.Step, nodesBehind bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for name, agent := range r.present {
		switch outdated := agent.logins.GetOutdated(); {
		case name != leader && spec.IsHead(name):
			nodesBehind = nodesBehind || outdated || agent.generation < newest.generation(nil)
		case name != leader:
			nodesBehind = nodesBehind || outdated || agent.generation < newest.facts
		case !outdated && agent.generation >= newest.generation(nil):
			ofHead = agent.logins
		}
	}
	return ofHead, nodesBehind
}

// knownRemoved gathers the marks that the connected nodes had when they connected.
func (r *roster) knownRemoved() map[uint64]bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	marks := map[uint64]bool{}
	for _, agent := range r.present {
		for _, mark := range agent.removed {
			marks[mark] = true
		}
	}
	return marks
}

// refused keeps the cause for a planned node, which has no other way to tell it.
func (r *roster) refused(tokenHash []byte, address string, cause error) {
	r.update(func() { r.refusals[string(tokenHash)] = fmt.Sprintf("join from %s: %v", address, cause) })
}

// describe fills in a member's state. The head has no node record.
func (r *roster) describe(member *hpcv1.Member, node *hpcv1.NodeRecord, generation uint64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	name, planned := member.GetHost().GetName(), node != nil && len(node.GetPublicKey()) == 0
	seen, wasSeen := r.lastSeen[name]
	switch agent, refusal := r.present[name], r.refusals[string(node.GetTokenHash())]; {
	case planned && refusal != "":
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_FAILED, refusal
	case planned:
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_WAITING, "has not joined yet"
	case agent != nil:
		member.State, member.Reason = agent.state, agent.reason
		member.Steps, member.Measured, member.InScript = agent.remarks, agent.measured, agent.inScript
		member.Outdated = agent.oldFailure || agent.generation < generation
		if agent.state == hpcv1.MemberState_MEMBER_STATE_READY && agent.generation < generation {
			member.State, member.Reason = hpcv1.Summarize(nil)
		}
	case wasSeen:
		member.State = hpcv1.MemberState_MEMBER_STATE_OFFLINE
		member.Reason = "its agent has not been connected since " + seen.UTC().Format(time.RFC3339)
	default:
		member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_OFFLINE, hpcv1.NotConnectedYet
	}
}
