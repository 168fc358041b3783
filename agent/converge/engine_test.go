package converge_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"hpcagent/agent/converge"
	"hpcagent/proto/hpcv1"
)

// part is something on a machine that a step looks after.
type part struct {
	runs    atomic.Int32
	trouble atomic.Pointer[error]
}

func (p *part) step(name string, needs []string, watches ...converge.Topic) converge.Step {
	return converge.Step{Name: name, Needs: needs, Watches: watches, Run: func(context.Context, converge.Facts) (string, error) {
		p.runs.Add(1)
		time.Sleep(time.Second)
		if err := p.trouble.Load(); err != nil {
			return "", *err
		}
		return "", nil
	}}
}

var facts = converge.Facts{Desired: &hpcv1.Desired{}}

func start(t *testing.T, steps ...converge.Step) *converge.Engine {
	t.Helper()
	engine := converge.New(t.Context(), slog.New(slog.DiscardHandler), steps, func() {})
	engine.Update(facts)
	t.Cleanup(func() { time.Sleep(time.Minute) })
	return engine
}

func after(wait time.Duration, engine *converge.Engine) string {
	time.Sleep(wait)
	synctest.Wait()
	state, reason := hpcv1.Summarize(engine.Steps())
	return state.Word() + " " + reason
}

func TestIndependentStepsRunAtOnceAndThenRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a, b, c part
		engine := start(t, a.step("a", nil), b.step("b", nil, converge.Joins), c.step("c", []string{"a", "b"}))
		assert.Equal(t, "configuring a, b", after(0, engine))
		assert.Equal(t, "configuring c", after(time.Second, engine))
		assert.Equal(t, "ready ", after(time.Hour, engine))

		engine.Update(converge.Facts{Desired: facts.Desired, Joined: []*hpcv1.Host{{}}})
		assert.Equal(t, "ready ", after(0, engine), "looking again is no change of state")
		after(time.Hour, engine)
		assert.Equal(t, []int32{1, 2, 1}, []int32{a.runs.Load(), b.runs.Load(), c.runs.Load()})
	})
}

func TestAFailureBlocksWhatNeedsItUntilMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var munge, slurm part
		munge.trouble.Store(new(errors.New("bad key")))
		engine := start(t, munge.step("munge", nil, "munge.service"), slurm.step("slurm", []string{"munge"}))
		assert.Equal(t, "failed munge: bad key", after(5*time.Minute, engine))
		before := munge.runs.Load()
		for range 100 {
			engine.LookAgain("munge.service")
			after(100*time.Millisecond, engine)
		}
		assert.LessOrEqual(t, munge.runs.Load(), before+1, "events do not hurry a failing step")
		assert.Zero(t, slurm.runs.Load())
		munge.trouble.Store(nil)
		assert.Equal(t, "ready ", after(time.Minute, engine))
	})
}

func TestPatienceRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var packages part
		packages.trouble.Store(new(converge.Patiently(5*time.Minute, errors.New("no way out"))))
		engine := start(t, packages.step("packages", nil))
		assert.Equal(t, "configuring packages: no way out", after(4*time.Minute, engine))
		assert.Equal(t, "failed packages: no way out", after(2*time.Minute, engine))
	})
}

func TestWaitingForTheHeadDoesNotPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slurm part
		slurm.trouble.Store(new(converge.WaitFor("the head")))
		engine := start(t, slurm.step("slurm", nil))
		assert.Equal(t, "configuring slurm: waiting for the head", after(time.Hour, engine))
		assert.EqualValues(t, 1, slurm.runs.Load())
		slurm.trouble.Store(nil)
		engine.Update(converge.Facts{Desired: &hpcv1.Desired{Admitted: true}})
		assert.Equal(t, "ready ", after(time.Second, engine))
	})
}

func TestAStepLooksAgainAsAnotherEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var packages, slurm, upgrade part
		upgrade.trouble.Store(new(converge.WaitFor("the other steps")))
		engine := start(t, packages.step("packages", nil), slurm.step("slurm", []string{"packages"}), upgrade.step("upgrade", nil, converge.Outcomes))
		assert.Equal(t, "configuring upgrade: waiting for the other steps", after(2500*time.Millisecond, engine))
		upgrade.trouble.Store(nil)
		assert.Equal(t, "ready ", after(2*time.Second, engine))
		before := upgrade.runs.Load()
		engine.LookAgain(converge.Files)
		after(time.Hour, engine)
		assert.Equal(t, before+1, upgrade.runs.Load(), "an outcome that stays is no news")
	})
}
