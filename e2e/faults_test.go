//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// fault harms a host, and returns what mends that, or nil.
type fault func(ctx context.Context, host *lab.Host) (mend func() error, err error)

func inShell(harm, mend string) fault {
	return func(ctx context.Context, host *lab.Host) (func() error, error) {
		_, err := host.Run(ctx, harm)
		return func() error { _, err := host.Run(ctx, mend); return err }, err
	}
}

// kill does nothing to a daemon that is still down from the last time.
func kill(unit string) fault {
	return inShell("systemctl kill --kill-whom=main -s KILL "+unit+" || true", "")
}

const (
	powerCut = "cut the power"
	// The agent looks for started jobs every 5 s, and slurmctld then writes its state up to 5 s late.
	saveTime = 12 * time.Second
)

var faults = map[string]fault{
	"kill the head daemon": kill("hpcagent-headd"),
	"kill the agent":       kill("hpcagent-agent"),
	"cut the link":         func(ctx context.Context, host *lab.Host) (func() error, error) { return host.Cut(ctx) },
	"black-hole the link":  func(ctx context.Context, host *lab.Host) (func() error, error) { return host.BlackHole(ctx) },
	// The agent's own state gets a disk with no room, as a container has no disk of its own to fill.
	"fill the disk": inShell(`d=/var/lib/hpcagent/agent; mkdir -p /run/full; mount -t tmpfs -o size=1M none /run/full; cp -a $d/. /run/full
		cat /dev/zero >/run/full/fill 2>/dev/null || true; mount --bind /run/full $d`, "umount -l /var/lib/hpcagent/agent /run/full"),
	powerCut: func(ctx context.Context, host *lab.Host) (func() error, error) {
		return func() error { return host.PowerOn(ctx) }, host.CutPower(ctx)
	},
}

func number(variable string, otherwise int) int {
	given, _ := strconv.Atoi(os.Getenv(variable))
	return cmp.Or(given, otherwise)
}

// storm is a cluster under faults. The first three nodes run a job each; the last joins and is removed by turns.
type storm struct {
	hosts  []*lab.Host
	random *rand.Rand
	faults map[string]fault
	// By host: the process of the job that has been there since the host last lost power.
	jobs   map[*lab.Host]string
	joined bool
	counts map[string]int
	// When slurmctld has the newest job's start on disk.
	savedAt time.Time
}

func TestTheClusterConvergesAfterFaults(t *testing.T) {
	t.Parallel()
	hosts := boot(t, newLab(t), lab.Container, lab.Debian13, 5)
	form(t, hosts[:4], "")
	rage(t, &storm{hosts: hosts, faults: faults}, number("FAULTS", 12))
}

// With the main scheduler put off, backfill starts this job, and that asks for no save.
func TestABackfilledJobSurvivesTheHeadsPowerCut(t *testing.T) {
	t.Parallel()
	hosts := boot(t, newLab(t), lab.Container, lab.Debian13, 2)
	form(t, hosts, "slurm: {settings: {SchedulerParameters: 'sched_interval=600,batch_sched_delay=600,bf_interval=15'}}")
	// The main scheduler has one go before it reads its settings.
	run(t, hosts[0], asUser("cd /tmp; sleep 5; sbatch --wrap 'sleep 1d'"))
	eventually(t, hosts[1], time.Minute, "pgrep -l -u hpcuser", "sleep")
	time.Sleep(saveTime)
	const started = "squeue -h -t RUNNING -o %S"
	process, since := run(t, hosts[1], "pgrep -x sleep"), run(t, hosts[0], started)
	powerCycle(t, hosts[0])
	eventually(t, hosts[0], 2*time.Minute, "sinfo -ho %t; sleep 1", "mix")
	assert.Equal(t, []string{process, since}, []string{run(t, hosts[1], "pgrep -x sleep"), run(t, hosts[0], started)})
}

func rage(t *testing.T, s *storm, total int) {
	t.Helper()
	seed := number("FAULT_SEED", 1)
	s.random, s.jobs, s.counts = rand.New(rand.NewPCG(uint64(seed), 0)), map[*lab.Host]string{}, map[string]int{}
	for done := 0; done < total; {
		s.startJobs(t)
		done += s.round(t)
	}
	t.Logf("seed %d: %v", seed, s.counts)
}

func (s *storm) workers() []*lab.Host { return s.hosts[1 : len(s.hosts)-1] }

func (s *storm) startJobs(t *testing.T) {
	t.Helper()
	const process = "pgrep -u hpcuser -x sleep"
	for i, host := range s.workers() {
		if s.jobs[host] == "" {
			run(t, s.hosts[0], asUser(fmt.Sprintf("cd /tmp; scancel -w compute-%03d; sbatch --no-requeue -w compute-%03[1]d --wrap 'sleep 1d'", i+1)))
			eventually(t, host, bootTime, process+" >/dev/null && echo runs", "runs")
			s.jobs[host], s.savedAt = run(t, host, process), time.Now().Add(saveTime)
		}
		require.Equal(t, s.jobs[host], run(t, host, process), "the job on %s, which has stayed up", host.Name)
	}
}

// round lets a few faults hit a rotation or a join, mends them, and checks the outcome. It returns how many there were.
func (s *storm) round(t *testing.T) int {
	t.Helper()
	head, newcomer := s.hosts[0], s.hosts[len(s.hosts)-1]
	keyBefore, work := mungeKey(t, head), []string{"rotate munge", "rotate munge", "rotate certs", "join"}[s.random.IntN(4)]
	where, script := head, "hpcagent "+work
	if work == "join" && s.joined {
		work, script = "remove", "hpcagent node remove --yes --gone "+s.newcomerName()
	} else if work == "join" {
		where, script = newcomer, joinScript(t, head, "")+" --no-wait"
	}
	outcome := make(chan error, 1)
	go func() { _, err := where.Run(t.Context(), script); outcome <- err }()
	hits := s.strike(t, work)
	acknowledged := <-outcome == nil
	s.counts[fmt.Sprintf("%s acknowledged: %v", work, acknowledged)]++
	if !acknowledged && (work == "join" || work == "remove") {
		eventually(t, where, bootTime, "("+script+") 2>&1 && echo finished || hpcagent status | grep -q "+s.newcomerName()+" || echo finished", "finished")
	}
	if work == "remove" {
		run(t, newcomer, "systemctl stop hpcagent-agent; systemctl stop slurmd; rm -r /var/lib/hpcagent/agent")
	}
	s.joined = work == "join" || s.joined && work != "remove"

	eventually(t, head, bootTime, `hpcagent status --json | grep -q '`+allReady+`' && [ -z "$(sinfo -hN -t down,drain,no_respond)" ] && echo well || { hpcagent status; sinfo -R; }`, "well")
	_, isMember := nodesOf(t, head)[s.newcomerName()]
	require.Equal(t, s.joined, isMember)
	for _, host := range s.workers() {
		require.Equal(t, mungeKey(t, head), mungeKey(t, host))
	}
	if work == "rotate munge" && acknowledged {
		require.NotEqual(t, keyBefore, mungeKey(t, head))
	}
	s.startJobs(t)
	return hits
}

func (s *storm) newcomerName() string { return fmt.Sprintf("compute-%03d", len(s.hosts)-1) }

func (s *storm) strike(t *testing.T, work string) (hits int) {
	t.Helper()
	var mends []func() error
	var story []string
	// One fault a machine, as a machine that is cut off cannot be told to fill its disk.
	for _, at := range s.random.Perm(len(s.hosts) - 1) {
		host, name := s.hosts[at], slices.Sorted(maps.Keys(s.faults))[s.random.IntN(len(s.faults))]
		time.Sleep(time.Duration(s.random.IntN(250)) * time.Millisecond)
		if name == "kill the head daemon" {
			if host = s.hosts[0]; slices.ContainsFunc(story, func(told string) bool { return strings.HasSuffix(told, host.Name) }) {
				continue
			}
		}
		if name == powerCut {
			delete(s.jobs, host)
		}
		if name == powerCut && host == s.hosts[0] {
			time.Sleep(time.Until(s.savedAt))
		}
		mend, err := s.faults[name](t.Context(), host)
		require.NoError(t, err, name)
		mends, story = append(mends, mend), append(story, name+" on "+host.Name)
		s.counts[name]++
	}
	t.Log(work+":", strings.Join(story, ", "))
	time.Sleep(time.Duration(s.random.IntN(1000)) * time.Millisecond)
	for _, mend := range slices.Backward(mends) {
		require.NoError(t, mend())
	}
	return len(mends)
}
