//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// running is a cluster whose first two nodes are at work throughout. The third is free.
type running struct {
	*lab.Lab
	head, first, second, spare *lab.Host
	load                       lab.Load
	failedSteps                int
}

func newRunning(t *testing.T, image *lab.Image, settings string) *running {
	t.Helper()
	r := &running{Lab: newLab(t)}
	hosts := boot(t, r.Lab, lab.Container, image, 4)
	r.head, r.first, r.second, r.spare = hosts[0], hosts[1], hosts[2], hosts[3]
	form(t, hosts, settings)
	var err error
	r.load, err = lab.StartLoad(t.Context(), r.head)
	require.NoError(t, err)
	return r
}

// step is a subtest, after which no job may have ended and no step of the loop have failed.
func (r *running) step(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	r.stepAcross(t, 0, name, test)
}

// stepAcross is for so many reloads of Slurm, each of which can fail the one step that is starting.
func (r *running) stepAcross(t *testing.T, switches int, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		test(t)
		eventually(t, r.head, time.Minute, "hpcagent status --json", allReady)
		_, failed, err := r.load.Check(t.Context())
		require.NoError(t, err)
		if !assert.LessOrEqual(t, failed-r.failedSteps, switches, "failed steps") {
			t.Log(run(t, r.head, "tail /tmp/loop.log"))
		}
		r.failedSteps = failed
	})
}

func applyScript(settings string) string {
	return strings.Replace(initScript(settings), "hpcagent init", "hpcagent apply --yes 2>&1", 1)
}

func mungeKey(t *testing.T, host *lab.Host) string {
	t.Helper()
	return run(t, host, "sha256sum </etc/munge/munge.key")
}

const (
	drains = "sinfo -hN -t drain -o '%N %E'; echo end"
	// Slurm may find that a node is back only at its next full look at the queue, of which there is one a minute.
	spareWorks = "runuser -u hpcuser -- srun -D/ -I90 -w compute-003 hostname"
)

func TestKeysAreRotatedWhileJobsRun(t *testing.T) {
	t.Parallel()
	r := newRunning(t, lab.Debian13, "")
	r.step(t, "munge", func(t *testing.T) {
		before := mungeKey(t, r.head)
		assert.Contains(t, run(t, r.head, "hpcagent rotate munge; hpcagent rotate munge"), "replaced on 4 machines")
		assert.NotEqual(t, before, mungeKey(t, r.head))
		assert.Equal(t, mungeKey(t, r.head), mungeKey(t, r.spare))
	})
	r.step(t, "the relay signs for the caller, and for nobody else", func(t *testing.T) {
		run(t, r.head, "setsid -f hpcagent rotate munge >/tmp/rotated 2>&1 </dev/null")
		const whileRelayed = `until test -e /run/munge/hpcagent.next -a ! /run/munge/munge.socket.2 -ef /run/munge/hpcagent.current; do sleep 0.01; done
			runuser -u hpcuser -g nogroup -- munge -n | unmunge; munge -n -u hpcuser | unmunge 2>&1 || true; test -e /run/munge/hpcagent.next`
		assert.Regexp(t, `(?s)UID: +hpcuser .*GID: +nogroup .*Unauthorized credential for client UID=0`, run(t, r.spare, "timeout 60 sh -ec "+quote(whileRelayed)))
		eventually(t, r.head, time.Minute, "cat /tmp/rotated", "replaced on 4 machines")
		assert.Empty(t, run(t, r.spare, "systemctl list-units -q 'hpcagent-munge*'; find /run/munge -name 'hpcagent*'"))
	})
	r.step(t, "a node that failed its pings before munge changed answers again at once", func(t *testing.T) {
		const unheard = "echo start $(sinfo -hN --dead -o %N) end"
		run(t, r.spare, "systemctl kill -s STOP hpcagent-agent; head -c 64 /dev/urandom >/etc/munge/munge.key; systemctl restart munge")
		// This has the controller ping it now.
		assert.Equal(t, "start compute-003 end", run(t, r.head, "scontrol update node=compute-003 state=noresp; sleep 5; "+unheard))
		run(t, r.spare, "systemctl kill -s CONT hpcagent-agent")
		eventually(t, r.head, 15*time.Second, unheard, "start end")
	})
	r.step(t, "an unreachable node with a job stops it", func(t *testing.T) {
		before := mungeKey(t, r.head)
		run(t, r.first, "systemctl stop hpcagent-agent")
		assert.Regexp(t, `(?s)add --force.*compute-001: its agent`, fails(t, r.head, "hpcagent rotate munge"))
		assert.Equal(t, before, mungeKey(t, r.head))
		run(t, r.first, "systemctl start hpcagent-agent")
		eventually(t, r.head, time.Minute, "echo start $("+drains+")", "start end")
	})
	r.step(t, "a node that was off gets the new key and authority before it takes work", func(t *testing.T) {
		const authority = "grep -o '\"authority.*' /var/lib/hpcagent/agent/identity.json | tr -d ' '"
		before := run(t, r.spare, authority)
		run(t, r.spare, "systemctl stop hpcagent-agent")
		r.spare.PowerOff()
		assert.Contains(t, run(t, r.head, "hpcagent rotate munge; hpcagent rotate certs; hpcagent rotate certs"), "when they are back: compute-003")
		assert.Contains(t, run(t, r.head, drains), "compute-003 hpcagent: has not been told of the next munge key")
		require.NoError(t, r.spare.PowerOn(t.Context()))
		assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
		assert.NotEqual(t, before, run(t, r.spare, authority))
		assert.Equal(t, run(t, r.first, authority), run(t, r.spare, authority))
	})
	r.step(t, "a head daemon that is killed midway", func(t *testing.T) {
		for _, what := range []string{"munge", "certs"} {
			run(t, r.head, "hpcagent rotate "+what+" & sleep 0.03; systemctl kill -s KILL hpcagent-headd; wait $!")
		}
		assert.Equal(t, mungeKey(t, r.head), mungeKey(t, r.second))
	})
	r.step(t, "a key that fails on one node is taken back", func(t *testing.T) {
		before := mungeKey(t, r.head)
		run(t, r.spare, `cp -p /etc/munge/munge.key /etc/munge/stuck; echo OPTIONS=--key-file=/etc/munge/stuck >/etc/default/munge`)
		assert.Regexp(t, `(?s)from before is in use again.*compute-003: slurm: munge mismatch`, fails(t, r.head, "hpcagent rotate munge"))
		assert.Equal(t, before, mungeKey(t, r.first))
		run(t, r.spare, ": >/etc/default/munge")
		assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
	})
	r.step(t, "on a schedule", func(t *testing.T) {
		run(t, r.head, applyScript("schedule: {rotate_munge: weekly}"))
		assert.Equal(t, "active", run(t, r.head, "systemctl is-active hpcagent-rotate-munge.timer; systemctl start hpcagent-rotate-munge"))
		assert.Regexp(t, `schedule +replaced the munge key$`, run(t, r.head, "hpcagent audit"))
		run(t, r.head, applyScript("")+"; ! systemctl is-active hpcagent-rotate-munge.timer")
	})
}

func TestAClusterChangesWhileJobsRun(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		const daemons = "systemctl show --value -p MainPID slurmd munge"
		r := newRunning(t, image, "pools: [{count: 3}]")
		r.step(t, "a file that changes nothing restarts nothing", func(t *testing.T) {
			before := run(t, r.first, daemons)
			run(t, r.head, applyScript("pools: [{count: 3}]")+"; "+applyScript("pools: [{count: 3}] # a comment"))
			assert.Equal(t, before, run(t, r.first, daemons))
		})
		r.step(t, "what Slurm rejects never reaches the cluster", func(t *testing.T) {
			for _, setting := range []string{"MaxJobCont: 5", "MaxJobCount: many", "SchedulerType: sched/none", "SelectTypeParameters: nonsense"} {
				assert.Contains(t, fails(t, r.head, applyScript("pools: [{count: 3}]\nslurm: {settings: {"+setting+"}}")), "Slurm rejects them")
			}
			assert.Contains(t, fails(t, r.head, applyScript("pools: [{count: 3, cpus: 500}]")), "compute-001: pool compute needs")
			assert.Equal(t, "end", run(t, r.head, drains))
		})
		r.stepAcross(t, 2, "the admin's own settings", func(t *testing.T) {
			output := run(t, r.head, applyScript("pools: [{count: 3}]\nslurm: {settings: {MaxJobCount: 1234, unkillablesteptimeout: 200}}"))
			assert.Contains(t, output, "\n+slurm: {settings")
			assert.Regexp(t, `(?s)MaxJobCount += 1234.*UnkillableStepTimeout += 200`, run(t, r.head, "scontrol show config"))
			assert.Equal(t, "1", run(t, r.spare, "grep -ci UnkillableStepTimeout /etc/slurm/slurm.conf"))
		})
		r.step(t, "drain and resume", func(t *testing.T) {
			assert.Contains(t, run(t, r.head, "hpcagent node drain compute-001 --reason 'fan \"2\"; State=DOWN'"), "still run there: 2")
			assert.Contains(t, run(t, r.head, drains), "compute-001 fan  2 ; State=DOWN (root on the head)")
			assert.Contains(t, fails(t, r.head, "hpcagent node drain compute-009"), "there is no node")
			assert.Equal(t, "end", run(t, r.head, "hpcagent node resume compute-001 >/dev/null; "+drains))
		})
		r.stepAcross(t, 3, "a removed node cannot come back, and another takes its place", func(t *testing.T) {
			assert.Contains(t, fails(t, r.head, "hpcagent node remove compute-003"), "add --yes")
			token := run(t, r.head, "hpcagent node replace compute-003 --yes")
			assert.NotEqual(t, mungeKey(t, r.head), mungeKey(t, r.spare))
			eventually(t, r.spare, time.Minute, "hpcagent status", "the head does not know this node")
			assert.NotContains(t, run(t, r.first, "cat /etc/hosts"), r.spare.Address)
			run(t, r.spare, "systemctl stop hpcagent-agent; rm -r /var/lib/hpcagent/agent; hpcagent join "+token)
			assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
		})
		r.stepAcross(t, 3, "a lower count removes the last node", func(t *testing.T) {
			assert.Contains(t, run(t, r.head, applyScript("pools: [{count: 2}]")), "The munge key is replaced on 3 machines")
			assert.Len(t, nodesOf(t, r.head), 3)
		})
		t.Run("other cpus wait for the jobs", func(t *testing.T) {
			run(t, r.head, "setsid -f sh -c "+quote(applyScript("pools: [{count: 2, cpus: 1}]"))+" >/tmp/apply 2>&1 </dev/null")
			eventually(t, r.head, time.Minute, "cat /tmp/apply", "waiting for these to end")
			_, _, err := r.load.Check(t.Context())
			require.NoError(t, err)
			require.NoError(t, r.load.Stop(t.Context()))
			eventually(t, r.head, 2*time.Minute, "cat /tmp/apply", "The cluster has the new file")
			assert.Contains(t, run(t, r.head, "hpcagent verify"), "ran 2 MPI ranks on 2 of 2 nodes")
		})
		t.Run("more cpus drain no node, and keep an admin's drain", func(t *testing.T) {
			run(t, r.head, "hpcagent node drain compute-002 --reason mine; "+applyScript("pools: [{count: 2, cpus: 2}]"))
			assert.Equal(t, "compute-002 mine (root on the head)", run(t, r.head, "sinfo -h -N -t drain -o '%N %E'"))
			assert.Contains(t, run(t, r.head, "hpcagent node resume compute-002; hpcagent verify"), "ran 4 MPI ranks on 2 of 2 nodes")
		})
	})
}

func TestAClusterHealsWhileJobsRun(t *testing.T) {
	t.Parallel()
	r := newRunning(t, lab.Debian13, "")
	r.step(t, "files and daemons", func(t *testing.T) {
		const files = "cat /etc/slurm/cgroup.conf /etc/hosts /etc/hostname; stat -c %a /etc/munge/munge.key"
		before := run(t, r.spare, files)
		run(t, r.spare, "rm -r /etc/slurm; sed -i /compute-001/d /etc/hosts; echo other >/etc/hostname; chmod 444 /etc/munge/munge.key")
		eventually(t, r.spare, time.Minute, files, before)
		assert.Contains(t, run(t, r.spare, "journalctl -u hpcagent-agent"), "repair: restored /etc/slurm/slurm.conf")
		assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
		run(t, r.spare, "systemctl kill --kill-whom=main -s KILL slurmd")
		eventually(t, r.head, time.Minute, "hpcagent status", "Note on compute-003: repairs: started slurmd.service again")
		run(t, r.first, "echo '# edited' >>/etc/openmpi/prte-mca-params.conf; sed -i /btl_tcp_if_include/d /etc/openmpi/openmpi-mca-params.conf")
		eventually(t, r.first, time.Minute, "cat /etc/openmpi/openmpi-mca-params.conf", "btl_tcp_if_include = 192")
		assert.Contains(t, run(t, r.first, "cat /etc/openmpi/prte-mca-params.conf"), "# edited", "what is outside our block stays")
	})
	r.step(t, "a paused agent leaves the admin alone", func(t *testing.T) {
		run(t, r.spare, "hpcagent agent pause; systemctl stop munge; echo mine >/etc/slurm/cgroup.conf; systemctl restart hpcagent-agent")
		eventually(t, r.head, time.Minute, "hpcagent status", "paused: by root")
		assert.Equal(t, "mine\ninactive", run(t, r.spare, "sleep 1; cat /etc/slurm/cgroup.conf; systemctl is-active munge || true"))
		run(t, r.spare, "hpcagent agent resume")
		eventually(t, r.spare, time.Minute, "cat /etc/slurm/cgroup.conf", "CgroupPlugin")
		eventually(t, r.spare, time.Minute, "hpcagent status", "compute-003: ready")
	})
	r.step(t, "an unfit node is drained until it is well, and one that is only out of touch is not", func(t *testing.T) {
		run(t, r.first, "systemctl stop hpcagent-agent")
		run(t, r.head, "hpcagent node drain compute-002")
		run(t, r.spare, "mount -t tmpfs -o size=1M none /tmp; cat /dev/zero >/tmp/fill || true")
		eventually(t, r.head, time.Minute, drains, "compute-003 hpcagent: space: the disk with /tmp is full")
		assert.Contains(t, fails(t, r.head, "hpcagent node resume compute-003"), "is unfit")
		run(t, r.spare, "umount /tmp")
		assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
		assert.Equal(t, "compute-002 drained (root on the head)\nend", run(t, r.head, drains))
		run(t, r.first, "systemctl start hpcagent-agent")
	})
}
