package slurm

import (
	"context"
	"regexp"
	"time"

	"hpcagent/agent/host"
)

var startedJobs = regexp.MustCompile(`Jobs started: +[1-9]\d*`)

// progress changes whenever a job is given its nodes, or has seen them boot.
type progress struct{ started, booting string }

// SaveStartedJobs has the controller write its state soon after it starts a job, until ctx ends. By itself it may take five minutes
// to write that backfill has started a job, or that an elastic node has booted, and after a power cut that job would be lost.
func SaveStartedJobs(ctx context.Context, warden *Warden) {
	// No command asks for that. Every requeue has the jobs written and every update of a node the nodes, also of one that cannot exist.
	const noJob, noNode = "4000000000", "hpcagent_save"
	// The first look always differs, as machines may have been booting since before this agent started.
	for saved := (progress{booting: "unknown"}); ctx.Err() == nil; time.Sleep(5 * time.Second) {
		if !hasController() || !warden.RunsQueue() {
			continue
		}
		statistics, err := host.Run(ctx, "sdiag")
		if err != nil {
			continue // the controller's step reports one that is away
		}
		now, scales := progress{started: startedJobs.FindString(statistics)}, Scales(warden.Standing().Facts)
		if scales && now != saved {
			now.booting, _ = host.Run(ctx, "squeue", "--noheader", "--all", "--states=CONFIGURING", "--format=%A")
		}
		if now != saved {
			if scales {
				_ = update(ctx, []string{noNode}, "Comment=")
			}
			_, _ = host.Run(ctx, "scontrol", "requeue", noJob)
		}
		saved = now
	}
}
