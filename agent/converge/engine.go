package converge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
)

const (
	firstRetry = 20 * time.Millisecond
	// A failed step may have restarted a daemon, so it is not tried again as eagerly as one that waits.
	firstRetryAfterFailure = time.Second
	lastRetry              = 15 * time.Second
)

// Engine runs steps. It has no goroutine of its own, so an idle one costs nothing.
type Engine struct {
	ctx      context.Context
	log      *slog.Logger
	onChange func()
	// Paused, if set before the first facts, keeps steps from starting. Any later event lets those that are due start.
	Paused func() bool

	mutex sync.Mutex
	facts Facts
	tasks []*task
}

type task struct {
	Step
	needs        []*task
	due, running bool
	state        hpcv1.StepState
	detail       string
	// Set if it is not wanted, and has nothing to say.
	idle bool
	// The desired state that the outcome is for.
	concludedFor *hpcv1.Desired
	// When it first ran, and first passed.
	began, passed *timestamppb.Timestamp
	troubleSince  time.Time
	backoff       *backoff.ExponentialBackOff
	retry         *time.Timer
}

// New makes an engine whose steps run until ctx ends. A step must come after those it needs.
// onChange is called when Steps would return something new, and must not block.
func New(ctx context.Context, log *slog.Logger, steps []Step, onChange func()) *Engine {
	engine := &Engine{ctx: ctx, log: log, onChange: onChange}
	for _, step := range steps {
		added := &task{Step: step, state: hpcv1.StepState_STEP_STATE_BLOCKED, backoff: &backoff.ExponentialBackOff{
			InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 1.5, RandomizationFactor: 0.2,
		}}
		for _, need := range step.Needs {
			added.needs = append(added.needs, engine.tasks[slices.IndexFunc(engine.tasks, func(t *task) bool { return t.Name == need })])
		}
		engine.tasks = append(engine.tasks, added)
	}
	return engine
}

// Update gives the engine new facts.
func (e *Engine) Update(facts Facts) {
	e.change(func() {
		// The list either grows or is replaced, and both give it another last entry.
		everything, joins := facts.Desired != e.facts.Desired, facts.lastJoined() != e.facts.lastJoined()
		e.facts = facts
		for _, task := range e.tasks {
			task.due = task.due || everything || joins && slices.Contains(task.Watches, Joins)
		}
	})
}

// LookAgain runs the steps that watch a topic. One that has failed keeps to its retry time,
// as its own attempts are often what caused the event.
func (e *Engine) LookAgain(topic Topic) {
	e.change(func() { e.announce(topic, nil) })
}

func (e *Engine) announce(topic Topic, from *task) {
	for _, task := range e.tasks {
		if task != from && (topic == Files || slices.Contains(task.Watches, topic)) && task.state != hpcv1.StepState_STEP_STATE_FAILED {
			task.due = true
		}
	}
}

// Steps returns the last outcome of each step.
func (e *Engine) Steps() (steps []*hpcv1.Step) {
	for _, timed := range e.TimedSteps() {
		steps = append(steps, timed.GetStep())
	}
	return steps
}

// TimedSteps also has when each first ran and passed.
func (e *Engine) TimedSteps() []*hpcv1.TimedStep {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	var steps []*hpcv1.TimedStep
	for _, task := range e.tasks {
		if outdated := task.concludedFor != e.facts.Desired; outdated || !task.idle {
			step := &hpcv1.Step{Name: task.Name, State: task.state, Detail: task.detail, Outdated: outdated}
			steps = append(steps, &hpcv1.TimedStep{Step: step, Began: task.began, Passed: task.passed})
		}
	}
	return steps
}

// change applies edit and then starts whatever can run.
func (e *Engine) change(edit func()) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	edit()
	if e.Paused != nil && e.Paused() {
		return
	}
	for _, task := range e.tasks {
		if !task.due || task.running || e.facts.Desired == nil || e.ctx.Err() != nil || slices.ContainsFunc(task.needs, unsettled) {
			continue
		}
		task.due, task.running = false, true
		if task.retry != nil {
			task.retry.Stop()
		}
		// A step that only looks again keeps its outcome meanwhile, so a ready node does not flicker.
		if task.state == hpcv1.StepState_STEP_STATE_BLOCKED {
			e.show(task, hpcv1.StepState_STEP_STATE_RUNNING, "")
		}
		go e.run(task, e.facts)
	}
}

func unsettled(t *task) bool { return t.due || t.running || t.state != hpcv1.StepState_STEP_STATE_DONE }

func (e *Engine) run(task *task, facts Facts) {
	ctx := WithProgress(e.ctx, func(detail string) {
		e.change(func() {
			if task.troubleSince.IsZero() {
				e.show(task, hpcv1.StepState_STEP_STATE_RUNNING, detail)
			}
		})
	})
	remark, err := task.Run(ctx, facts)
	idle := err == nil && remark == "" && task.Wanted != nil && !task.Wanted(facts)
	e.change(func() {
		task.running, task.idle = false, idle
		if e.ctx.Err() == nil {
			e.conclude(task, remark, err)
		}
		if task.concludedFor != facts.Desired {
			task.concludedFor = facts.Desired
			e.onChange()
		}
	})
}

func (e *Engine) conclude(task *task, remark string, err error) {
	wait, waiting := errors.AsType[waitError](err)
	if err == nil || waiting && wait.patience == 0 {
		task.troubleSince = time.Time{}
		if waiting {
			e.show(task, hpcv1.StepState_STEP_STATE_WAITING, err.Error())
		} else {
			e.show(task, hpcv1.StepState_STEP_STATE_DONE, remark)
		}
		if task.Every > 0 && !task.idle {
			task.retry = time.AfterFunc(task.Every, func() { e.change(func() { task.due = true }) })
		}
		return
	}
	if task.troubleSince.IsZero() {
		task.troubleSince = time.Now()
		task.backoff.Reset()
	}
	state, delay := hpcv1.StepState_STEP_STATE_WAITING, task.backoff.NextBackOff()
	if time.Since(task.troubleSince) >= wait.patience {
		state, delay = hpcv1.StepState_STEP_STATE_FAILED, max(delay, firstRetryAfterFailure)
		task.due = false
	}
	e.show(task, state, err.Error())
	task.retry = time.AfterFunc(delay, func() { e.change(func() { task.due = true }) })
}

func (e *Engine) show(task *task, state hpcv1.StepState, detail string) {
	const maxDetail = 2000
	detail = strings.ToValidUTF8(detail[:min(len(detail), maxDetail)], "?")
	if task.state == state && task.detail == detail {
		return
	}
	if task.state != state && state != hpcv1.StepState_STEP_STATE_RUNNING {
		e.announce(Outcomes, task)
	}
	task.state, task.detail, task.began = state, detail, cmp.Or(task.began, timestamppb.Now())
	if state == hpcv1.StepState_STEP_STATE_DONE && task.passed == nil {
		task.passed = timestamppb.Now()
	}
	switch {
	case state == hpcv1.StepState_STEP_STATE_FAILED:
		e.log.Error(task.Name + " failed: " + detail)
	case detail != "":
		e.log.Info(task.Name + " " + state.Word() + ": " + detail)
	case state == hpcv1.StepState_STEP_STATE_DONE && !task.idle:
		e.log.Info(task.Name + " done")
	}
	e.onChange()
}
