// Package agent makes this machine match what the head wants, and reports how that goes.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/link"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
)

// Agent is a running agent.
type Agent struct {
	log      *slog.Logger
	state    State
	machine  host.Host
	identity *hpcv1.Identity
	measured *hpcv1.Shape
	engine   *converge.Engine
	started  time.Time
	// These two are nil on a node.
	admission   *admission
	warden      *slurm.Warden
	utilisation slurm.Utilisation

	reportDue, statusDue chan struct{}

	mutex sync.Mutex
	facts converge.Facts
	// The head's time, and ours when we heard it. Both are zero while the head is out of reach.
	headTime, heardAt time.Time
	linkTrouble       string
	// The head's number for the desired state that the engine has, or zero while the head is out of reach.
	generation uint64
	// The last few, the newest first.
	repairs []string
	removed bool
}

// Start brings the machine to its last known desired state, and keeps it in step with the head until ctx ends.
func Start(ctx context.Context, log *slog.Logger) (*Agent, error) {
	a := &Agent{log: log, started: time.Now(), reportDue: make(chan struct{}, 1), statusDue: make(chan struct{}, 1)}
	var err error
	if a.identity, err = a.state.memberIdentity(); err != nil {
		return nil, err
	}
	if a.facts, err = a.state.Facts(); err != nil {
		return nil, err
	}
	if a.measured, err = a.state.Host.Measure(); err != nil {
		return nil, err
	}
	guard, err := host.NewGuard(ctx, func() { a.engine.LookAgain(converge.Files); a.changed() }, a.repaired)
	if err != nil {
		return nil, err
	}
	a.machine = host.Host{Guard: guard}
	systemd := &host.Systemd{Host: a.machine, OnStop: a.unitStopped}
	steps := a.nodeSteps
	if IsHead(a.identity) {
		a.admission, steps = &admission{changed: a.changed}, a.headSteps
		a.warden = &slurm.Warden{Systemd: systemd, Log: log, Standing: a.standing, OnChange: func() { a.engine.LookAgain(slurm.Charge); a.changed() }}
	}
	a.engine = converge.New(ctx, log, steps(systemd), a.changed)
	a.engine.Paused = func() bool { return a.machine.Exists(pauseFile) }
	a.machine.Watch(pauseFile)
	if err := host.WatchAddresses(ctx, func() { a.engine.LookAgain(converge.Addresses) }); err != nil {
		return nil, err
	}
	if err := a.writeStatus(); err != nil {
		return nil, err
	}
	a.engine.Update(a.facts)
	go a.keepStatus(ctx)
	if a.admission != nil {
		go a.drainUnfit(ctx)
		go a.followFleet(ctx)
		go slurm.SaveStartedJobs(ctx, a.warden)
		a.warden.Run(ctx)
		go a.utilisation.Sample(ctx)
	}
	go (&link.Link{Agent: a, Identity: a.identity, AdminSocket: hpcv1.AdminSocket, Perform: a.Perform}).Run(ctx)
	return a, nil
}

func (a *Agent) standing() slurm.Standing {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slurm.Standing{Facts: a.facts, Led: !a.heardAt.IsZero(), Removed: a.removed}
}

func (a *Agent) unitStopped(unit string) {
	if a.engine.LookAgain(converge.Topic(unit)); strings.HasSuffix(unit, ".mount") {
		a.engine.LookAgain(converge.Mounts)
	}
}

// Responsive returns only if no lock of the agent is stuck, which is what the watchdog asks.
func (a *Agent) Responsive() { a.Report() }

func (a *Agent) changed() {
	for _, due := range []chan struct{}{a.reportDue, a.statusDue} {
		select {
		case due <- struct{}{}:
		default:
		}
	}
}

// Report implements link.Agent.
func (a *Agent) Report() *hpcv1.SyncRequest {
	a.mutex.Lock()
	report := &hpcv1.SyncRequest{Measured: a.measured, Generation: a.generation, KnownHosts: uint32(len(a.facts.Joined))}
	if a.heardAt.IsZero() {
		report.Epoch, report.Removed = a.facts.GetEpoch(), a.facts.GetRemoved()
	}
	a.mutex.Unlock()
	// Read after the generation, so that they are never older than it says.
	report.Steps = a.steps()
	if a.admission != nil {
		// The head's agent takes the whole list each time, which is cheap here and right even if the store was replaced.
		report.Controller, report.KnownHosts = a.admission.report(), 0
		// Others lift their fence at this report, so a head that has just thawed judges itself first.
		if inCharge := a.warden.Judge(context.Background()); report.GetController() != nil {
			report.Controller.InCharge = inCharge
		}
	}
	return report
}

// ReportChanged implements link.Agent.
func (a *Agent) ReportChanged() <-chan struct{} { return a.reportDue }

// SaveIdentity implements link.Agent.
func (a *Agent) SaveIdentity(identity *hpcv1.Identity) error { return a.state.SaveIdentity(identity) }

// Receive implements link.Agent. Facts are on disk before a step acts on them.
func (a *Agent) Receive(response *hpcv1.SyncResponse) error {
	a.mutex.Lock()
	facts, wasCutOff := a.facts, a.heardAt.IsZero()
	a.headTime, a.heardAt, a.linkTrouble, a.removed = response.GetTime().AsTime(), time.Now(), "", false
	a.mutex.Unlock()
	if wasCutOff {
		a.log.Info("connected to the head")
		a.changed()
	}
	// The list goes first, as the desired state says which list it is.
	if from := min(int(response.GetHostsFrom()), len(facts.Joined)); from < len(facts.Joined) || len(response.GetHosts()) > 0 {
		extends := from == len(facts.Joined)
		if !extends {
			// Steps may still be reading the old list.
			facts.Joined = slices.Clone(facts.Joined[:from])
		}
		facts.Joined = append(facts.Joined, response.GetHosts()...)
		if err := a.state.saveJoined(facts, from, extends); err != nil {
			return err
		}
	}
	if desired := response.GetDesired(); desired != nil && !proto.Equal(desired, facts.Desired) {
		if err := a.state.saveDesired(desired); err != nil {
			return err
		}
		facts.Desired = desired
	}
	// The warden has them before a step asks it, and a step before a report says so.
	a.mutex.Lock()
	a.facts = facts
	a.mutex.Unlock()
	a.engine.Update(facts)
	a.mutex.Lock()
	a.generation = cmp.Or(response.GetGeneration(), a.generation)
	a.mutex.Unlock()
	if response.GetDesired() != nil {
		a.changed()
	}
	a.engine.LookAgain(converge.HeadTime)
	return nil
}

// Disconnected implements link.Agent. The machine carries on as it is.
func (a *Agent) Disconnected(cause error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.headTime, a.heardAt, a.generation = time.Time{}, time.Time{}, 0
	// A removed head stays so while it reaches nobody.
	a.removed = hpcv1.ReasonOf(cause) == hpcv1.Reason_REASON_NOT_ALLOWED || a.removed && a.warden != nil
	if a.linkTrouble != cause.Error() {
		a.linkTrouble = cause.Error()
		a.log.Warn("not connected to the head: " + a.linkTrouble)
		a.changed()
	}
}

// timeOnHead runs on from the last heartbeat by the monotonic clock, so a step of our own clock shows as skew.
func (a *Agent) timeOnHead() (time.Time, bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.headTime.Add(time.Since(a.heardAt)), !a.heardAt.IsZero()
}
