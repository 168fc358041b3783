package slurm

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpcagent/agent/host"
	"hpcagent/proto/spec"
)

// lossMark is as old as the restore.
const lossMark = "/run/hpcagent-heads-lost"

// NoteHeadsLost is for a restore, and gives CancelOrphans its work.
func NoteHeadsLost() error { return os.WriteFile(lossMark, nil, 0o600) }

// CancelOrphans ends the jobs whose srun or salloc was on a head that is lost. Nothing else would, so they would hold their nodes for good.
// The nodes should have the new munge key first, as Slurm waits a minute before it tells one again.
func CancelOrphans(ctx context.Context) error {
	mark, err := os.Stat(lossMark)
	if errors.Is(err, fs.ErrNotExist) || !hasController() {
		return nil
	} else if err != nil {
		return err
	}
	list := host.Command(ctx, "squeue", "--noheader", "--all", "--Format=JobID: ,BatchFlag: ,AllocNodes: ,SubmitTime:")
	list.Env = append(list.Env, "SLURM_TIME_FORMAT=%s")
	listed, err := host.Output(list)
	if orphans := orphansAmong(listed, mark.ModTime()); err == nil && len(orphans) > 0 {
		_, err = host.Run(ctx, "scancel", append([]string{"--quiet"}, orphans...)...)
	}
	if err != nil {
		return err
	}
	return os.Remove(lossMark)
}

func orphansAmong(listed string, lost time.Time) (jobs []string) {
	for line := range strings.Lines(listed) {
		fields := strings.Fields(line)
		if len(fields) != 4 || fields[1] != "0" || !slices.Contains(spec.AllHeadNames(), fields[2]) {
			continue
		}
		if submitted, err := strconv.ParseInt(fields[3], 10, 64); err == nil && submitted <= lost.Unix() {
			jobs = append(jobs, fields[0])
		}
	}
	return jobs
}
