package slurm

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

// Charge is the topic of a change in which head's controller may run.
const Charge converge.Topic = "charge"

const (
	wardenTick    = 250 * time.Millisecond
	heartbeatFile = "/heartbeat"
)

// Standing is what the agent knows of its own head.
type Standing struct {
	Facts converge.Facts
	// Led is set while the agent hears from a head that leads, and Removed once that has said that this is no head any more.
	Led, Removed bool
}

// Warden fences this head's controller where there are several. It is no step, as it must act while steps hang on the share or are paused.
type Warden struct {
	Systemd  *host.Systemd
	Log      *slog.Logger
	Standing func() Standing
	OnChange func()

	mutex  sync.Mutex
	charge charge
	mark   mark
	// When it last judged, and since when no other machine has answered.
	judgedAt, aloneSince time.Time
	// The controller's process, and when that was first seen.
	pid       uint32
	startedAt time.Time
	verdict   verdict
}

type verdict struct {
	inCharge string
	// Why the controller may not start, or empty.
	bar string
}

func placeOf(facts converge.Facts) int {
	return slices.IndexFunc(facts.AllHeads(), func(head *hpcv1.Host) bool { return head.GetName() == facts.GetSelf().GetName() })
}

func isShared(facts converge.Facts) bool { return facts.HasSlurm() && stateDirOf(facts) != StateDir }

// Run returns once it has started the work, which lasts until ctx ends.
func (w *Warden) Run(ctx context.Context) {
	every := func(pause time.Duration, do func(Standing)) {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if standing := w.Standing(); isShared(standing.Facts) {
				do(standing)
			} else {
				time.Sleep(staleAfter / 2)
			}
		}
	}
	go every(2*wardenTick, func(standing Standing) { w.read(standing.Facts) })
	go every(time.Second, func(standing Standing) { w.probe(ctx, standing) })
	go every(wardenTick, func(Standing) { w.Judge(ctx) })
}

// read may hang on the share, so it holds no lock meanwhile.
func (w *Warden) read(facts converge.Facts) {
	var content []byte
	var known mark
	w.mutex.Lock()
	began := time.Now()
	claims, unanswered := w.charge.claims(began), w.charge.last
	w.mutex.Unlock()
	err := InState(facts, func(folder string) (err error) {
		// Slurm deletes the file just before it puts the next in place. One controller alone writes none.
		if content, err = os.ReadFile(folder + heartbeatFile); err != nil {
			time.Sleep(wardenTick / 5)
			content, _ = os.ReadFile(folder + heartbeatFile)
		}
		if last := parseBeat(content); claims && (last.place == 0 || last == unanswered) {
			_ = renameio.WriteFile(folder+heartbeatFile, beat{time: began.Unix()}.bytes(), 0o600, renameio.WithTempDir(folder)) // the next turn tries again
		}
		known, err = readMark(folder)
		return err
	})
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if took := time.Since(began); took > staleAfter/2 {
		// The controller has waited for the share too, and gets its time again.
		w.charge.changedAt = time.Now()
	} else if err == nil {
		w.mark = known
		w.charge.observe(time.Now(), parseBeat(content), placeOf(facts))
	}
}

// Judge ends the controller if it must. It returns the head whose controller is in charge, if that is known.
func (w *Warden) Judge(ctx context.Context) (inCharge string) {
	standing := w.Standing()
	if !isShared(standing.Facts) {
		return ""
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	now := time.Now()
	if pid, err := w.Systemd.MainPID(ctx, controllerUnit); err == nil && pid != w.pid {
		w.pid, w.startedAt = pid, now
	}
	fence, next := w.weigh(now, standing)
	if w.judgedAt = now; fence != "" && w.pid != 0 {
		signal := syscall.SIGKILL
		if standing.Removed {
			// It has no rival yet, so it may save the queue.
			signal = syscall.SIGTERM
		}
		if syscall.Kill(int(w.pid), signal) == nil && next != w.verdict {
			w.Log.Warn("stopped Slurm's controller here, as " + fence)
		}
	}
	if next != w.verdict {
		w.verdict = next
		go w.OnChange()
	}
	return next.inCharge
}

// weigh returns why a running controller must end, or nothing.
func (w *Warden) weigh(now time.Time, standing Standing) (fence string, next verdict) {
	heads, own := standing.Facts.AllHeads(), placeOf(standing.Facts)
	switch {
	case standing.Removed:
		fence = "this machine was removed from the heads"
	case len(heads) < 2:
	case !w.judgedAt.IsZero() && now.Sub(w.judgedAt) > staleAfter:
		// Its own beat may be the newest, so it waits as if another's were.
		fence, w.charge = "this head was frozen", charge{later: [2]time.Time{now}}
	case !w.aloneSince.IsZero() && now.Sub(w.aloneSince) > 2*time.Second:
		fence = "this head reaches no other machine"
	case !standing.Led && !w.charge.readAt.IsZero() && w.charge.shareIsSilent(now):
		fence = "this head reaches neither a leader nor the share"
	case w.charge.superseded(now):
		fence = "a later head's controller is in charge"
	case w.charge.hangs(own, w.startedAt):
		fence = "the controller hangs"
	}
	if place := w.charge.inCharge(now); place >= 0 && place < len(heads) {
		next.inCharge = heads[place].GetName()
	}
	switch next.bar = fence; {
	case !standing.Removed && !w.charge.mayStart(now) && next.inCharge != "":
		next.bar = "the controller on " + next.inCharge + " is in charge"
	case fence != "":
	case !w.charge.mayStart(now):
		next.bar = "another head's controller may be in charge"
	case markOf(standing.Facts).isBehind(w.mark):
		next.bar = "this head has yet to hear of the newest nodes"
	case own == 0 && len(heads) > 1 && w.pid == 0 && !w.charge.claim(now):
		next.bar = "it is about to take over"
	}
	if fence != "" {
		w.charge.claimedAt = time.Time{}
	}
	return fence, next
}

// RunsQueue reports whether this head's controller is in charge, as a lone head's always is.
func (w *Warden) RunsQueue() bool {
	facts := w.Standing().Facts
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(facts.AllHeads()) < 2 || w.verdict.inCharge == facts.GetSelf().GetName()
}

// consult is for the controller's step. It says whether this head was the last in charge, and why its controller may not start.
func (w *Warden) consult(ctx context.Context, facts converge.Facts) (wasInCharge bool, bar string) {
	if !isShared(facts) {
		return true, ""
	}
	w.read(facts)
	w.Judge(ctx)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(facts.AllHeads()) < 2 || w.charge.last != beat{} && w.charge.last.place == placeOf(facts), w.verdict.bar
}
