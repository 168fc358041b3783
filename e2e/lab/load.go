package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// The long job exchanges messages for as long as it lives. Each step of the loop must print from both nodes.
// One that takes 10 s counts as failed.
const loadScript = `
cd /tmp; rm -f steps
printf '%s\n' '#include <mpi.h>' '#include <unistd.h>' 'int main() { MPI_Init(0, 0); for (;;) { MPI_Barrier(MPI_COMM_WORLD); usleep(500000); } }' |
  mpicc -x c -o long -
on='-N2 -n2 -w compute-001,compute-002'
setsid -f salloc -Q -J long $on sh -c 'sbcast -f long /tmp/long.run && srun /tmp/long.run' >long.log 2>&1 </dev/null
setsid -f salloc -Q -J loop $on sh -c 'while :; do
  if [ "$(timeout -s KILL 10 srun echo step 2>>loop.log)" = "$(printf "step\nstep")" ]; then echo ok; else echo failed; fi >>steps; done' >loop.log 2>&1 </dev/null
`

// Load is a long MPI job and a tight loop of job steps, which take one CPU each on the first two nodes.
type Load struct{ head *Host }

// StartLoad returns once both run.
func StartLoad(ctx context.Context, head *Host) (Load, error) {
	load := Load{head}
	if _, err := head.Run(ctx, "runuser --login hpcuser -c "+shellescape.Quote("set -e; "+loadScript)); err != nil {
		return load, err
	}
	return load, Eventually(ctx, time.Minute, func() error { _, _, err := load.Check(ctx); return err })
}

// Check counts the loop's steps so far, and fails unless both jobs still run and the loop takes a further step.
func (l Load) Check(ctx context.Context) (steps, failed int, err error) {
	output, err := l.head.Run(ctx, `seen=$(wc -l </tmp/steps); timeout 40 sh -c "until [ \$(wc -l </tmp/steps) -gt $seen ]; do sleep 0.02; done"
		squeue -h -s -o %j | grep -qx long.run; cat /tmp/steps`)
	if err != nil {
		logs, _ := l.head.Run(ctx, "squeue; squeue -s; tail -n 5 /tmp/long.log /tmp/loop.log")
		return 0, 0, errors.Join(fmt.Errorf("a job has ended or stalls:\n%s", logs), err)
	}
	return strings.Count(output, "\n"), strings.Count(output, "failed"), nil
}

// Stop ends both jobs.
func (l Load) Stop(ctx context.Context) error {
	_, err := l.head.Run(ctx, "pkill -KILL -u hpcuser || true; scancel -u hpcuser")
	return err
}
