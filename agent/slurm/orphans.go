package slurm

import (
	"context"
	"slices"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/spec"
)

const orphansAction = "cancel-orphans"

// NoteHeadsLost has the next controller here cancel the jobs whose srun or salloc was on a head.
func NoteHeadsLost(machine host.Host) error { return machine.SetPending(orphansAction) }

// cancelOrphans does what Slurm does not: only its srun or salloc ever ends such a job, which would hold its nodes for good.
func cancelOrphans(ctx context.Context) error {
	output, err := host.Run(ctx, "squeue", "--noheader", "--all", "--Format=JobID: ,BatchFlag: ,AllocNodes:")
	if orphans := startedOnHeads(output); err == nil && len(orphans) > 0 {
		_, err = host.Run(ctx, "scancel", append([]string{"--quiet"}, orphans...)...)
	}
	return converge.Patiently(startPatience, err)
}

func startedOnHeads(listed string) (jobs []string) {
	for line := range strings.Lines(listed) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "0" && slices.Contains(spec.AllHeadNames(), fields[2]) {
			jobs = append(jobs, fields[0])
		}
	}
	return jobs
}
