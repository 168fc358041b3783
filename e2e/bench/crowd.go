package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"hpcagent/agent/link"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// simulated is an agent that has the real link to the head, and whose steps all pass at once.
type simulated struct {
	// Counts the agents that are connected and admitted.
	admitted *atomic.Int64
	changed  chan struct{}

	mutex      sync.Mutex
	desired    *hpcv1.Desired
	generation uint64
	hosts      uint32
	counted    bool
}

// As many as a node reports.
var passedSteps = func() (steps []*hpcv1.Step) {
	for range 20 {
		steps = append(steps, &hpcv1.Step{Name: "slurm-packages", State: hpcv1.StepState_STEP_STATE_DONE})
	}
	return steps
}()

func simulate(ctx context.Context, identity *hpcv1.Identity, adminSocket string, admitted *atomic.Int64) {
	agent := &simulated{admitted: admitted, changed: make(chan struct{}, 1)}
	(&link.Link{Agent: agent, Identity: identity, AdminSocket: adminSocket}).Run(ctx)
}

// joinAndSimulate tries again as 'hpcagent join' does.
func joinAndSimulate(ctx context.Context, token trust.Token, newcomer link.Newcomer, admitted *atomic.Int64) error {
	identity, err := backoff.Retry(ctx, func() (*hpcv1.Identity, error) {
		identity, err := link.Join(ctx, token, newcomer)
		if !errors.Is(err, link.ErrUnreachable) {
			err = backoff.Permanent(err)
		}
		return identity, err
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, Multiplier: 1.5}))
	if err == nil {
		go simulate(ctx, identity, "", admitted)
	}
	return backoff.LastError(err)
}

func (s *simulated) Report() *hpcv1.SyncRequest {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	report := &hpcv1.SyncRequest{Generation: s.generation, Epoch: s.desired.GetEpoch()}
	if s.desired != nil && s.desired.GetPool() == "" {
		report.Steps, report.Controller = passedSteps, &hpcv1.Controller{
			Slurm: &hpcv1.SlurmInstall{Release: "24.11"}, Pools: s.desired.GetPools(), Settings: s.desired.GetSlurmSettings(), Admitted: s.hosts,
		}
	} else if s.desired.GetAdmitted() {
		report.Steps = passedSteps
	}
	return report
}

func (s *simulated) Receive(response *hpcv1.SyncResponse) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if response.GetDesired() == nil && len(response.GetHosts()) == 0 {
		return nil
	}
	if s.hosts = response.GetHostsFrom() + uint32(len(response.GetHosts())); response.GetDesired() != nil {
		s.desired, s.generation = response.GetDesired(), response.GetGeneration()
	}
	if s.desired.GetAdmitted() && !s.counted {
		s.counted = true
		s.admitted.Add(1)
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return nil
}

func (s *simulated) Disconnected(error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.generation = 0; s.counted {
		s.counted = false
		s.admitted.Add(-1)
	}
}

func (s *simulated) ReportChanged() <-chan struct{}     { return s.changed }
func (s *simulated) SaveIdentity(*hpcv1.Identity) error { return nil }
