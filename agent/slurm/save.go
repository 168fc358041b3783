package slurm

import (
	"context"
	"regexp"
	"time"

	"hpcagent/agent/host"
)

var startedJobs = regexp.MustCompile(`Jobs started: +[1-9]\d*`)

// SaveStartedJobs has the controller write its queue soon after it starts a job, until ctx ends.
// After backfill it does so only at the next submission or ending, or after five minutes, and it kills a job that it recovers as pending.
func SaveStartedJobs(ctx context.Context, runsQueue func() bool) {
	// No command asks for that, but every requeue brings it about, also one of an id above the highest that a job can have.
	const noJob = "4000000000"
	for saved := ""; ctx.Err() == nil; time.Sleep(5 * time.Second) {
		if !hasController() || !runsQueue() {
			continue
		}
		statistics, _ := host.Run(ctx, "sdiag") // the controller's step reports one that is away
		started := startedJobs.FindString(statistics)
		if started != saved && started != "" {
			_, _ = host.Run(ctx, "scontrol", "requeue", noJob)
		}
		saved = started
	}
}
