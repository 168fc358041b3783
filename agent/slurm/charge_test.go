package slurm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"hpcagent/agent/converge"
	"hpcagent/proto/hpcv1"
)

// watch reads the share twice a second, while the controller at a place beats every two seconds, or none does.
func watch(c *charge, now *time.Time, own, beating int, span time.Duration) {
	for until, seen := now.Add(span), c.last; now.Before(until); *now = now.Add(500 * time.Millisecond) {
		if beating >= 0 {
			seen = beat{now.Unix() &^ 1, beating}
		}
		c.observe(*now, seen, own)
	}
}

func TestNoHeadTakesTheQueueFromALaterOneThatLives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c charge
		own, now := rapid.IntRange(0, 2).Draw(t, "own"), time.Unix(1e9, 0)
		for range rapid.IntRange(1, 6).Draw(t, "spans") {
			beating := rapid.IntRange(-1, 2).Draw(t, "beating")
			watch(&c, &now, own, beating, time.Duration(rapid.IntRange(9, 30).Draw(t, "seconds"))*time.Second)
			assert.Equal(t, beating <= own, c.mayStart(now))
			assert.Equal(t, beating > own, c.superseded(now))
			assert.Equal(t, beating, c.inCharge(now))
		}
	})
}

func TestWhatFencesAController(t *testing.T) {
	heads := []*hpcv1.Host{{Name: "head"}, {Name: "head2"}}
	facts := converge.Facts{Desired: &hpcv1.Desired{Self: heads[0], Heads: &hpcv1.Heads{All: heads}}}
	for want, happen := range map[string]func(*Warden, *time.Time, *Standing){
		"": func(w *Warden, now *time.Time, _ *Standing) { w.charge.observe(*now, beat{now.Unix(), 1}, 0) },
		"the controller hangs": func(w *Warden, now *time.Time, _ *Standing) {
			watch(&w.charge, now, 0, -1, 9*time.Second)
			w.judgedAt = *now
		},
		"this head was frozen":                    func(_ *Warden, now *time.Time, _ *Standing) { *now = now.Add(takeoverAfter) },
		"this head reaches no other machine":      func(w *Warden, now *time.Time, _ *Standing) { w.aloneSince = now.Add(-3 * time.Second) },
		"this machine was removed from the heads": func(_ *Warden, _ *time.Time, standing *Standing) { standing.Removed = true },
		"a later head's controller is in charge":  func(w *Warden, now *time.Time, _ *Standing) { watch(&w.charge, now, 0, 1, 3*time.Second) },
		"this head reaches neither a leader nor the share": func(w *Warden, now *time.Time, standing *Standing) {
			*now = now.Add(8 * time.Second)
			w.judgedAt, standing.Led = *now, false
		},
	} {
		now, standing := time.Unix(1e9, 0), Standing{Facts: facts, Led: true}
		warden := &Warden{startedAt: now}
		watch(&warden.charge, &now, 0, 0, time.Minute)
		warden.judgedAt = now
		happen(warden, &now, &standing)
		fence, _ := warden.weigh(now, standing)
		assert.Equal(t, want, fence)
	}
}

func TestAHeadThatKnowsFewerNodesStartsNoController(t *testing.T) {
	self := &hpcv1.Host{Name: "head"}
	facts := converge.Facts{Desired: &hpcv1.Desired{Self: self, Head: self, Epoch: 2}, Joined: make([]*hpcv1.Host, 5)}
	for known, barred := range map[mark]bool{{2, 5}: false, {1, 9}: false, {2, 6}: true, {3, 0}: true} {
		now, warden := time.Unix(1e9, 0), &Warden{mark: known}
		warden.charge.observe(now, beat{}, 0)
		_, verdict := warden.weigh(now, Standing{Facts: facts})
		assert.Equal(t, barred, verdict.bar != "", known)
	}
}

func TestTheFirstHeadAnnouncesItselfBeforeItTakesOver(t *testing.T) {
	heads := []*hpcv1.Host{{Name: "head"}, {Name: "head2"}, {Name: "head3"}}
	standing := Standing{Facts: converge.Facts{Desired: &hpcv1.Desired{Self: heads[0], Heads: &hpcv1.Heads{All: heads}}}, Led: true}
	now, warden := time.Unix(1e9, 0), &Warden{}
	after := func(beating int, span time.Duration) (bar string, claims bool) {
		watch(&warden.charge, &now, 0, beating, span)
		_, verdict := warden.weigh(now, standing)
		return verdict.bar, warden.charge.claims(now)
	}
	after(1, time.Minute)
	bar, claims := after(-1, takeoverAfter-time.Second)
	assert.Equal(t, []any{"it is about to take over", true}, []any{bar, claims})
	bar, claims = after(0, 2*time.Second)
	assert.Equal(t, []any{"", true}, []any{bar, claims})
	bar, claims = after(2, time.Second)
	assert.Equal(t, []any{"the controller on head3 is in charge", false}, []any{bar, claims}, "it gives way to a backup that was quicker")
}
