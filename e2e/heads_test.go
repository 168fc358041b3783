//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// Heads take over within half a minute. Their tests mostly wait for that, so they run side by side.
const takeover = 2 * time.Minute

// council is a cluster with several heads. Its first two nodes run an MPI job until it is told to end.
type council struct {
	lab   *lab.Lab
	heads map[string]*lab.Host
	nodes []*lab.Host
}

func withHeads(count int, more string) string {
	return fmt.Sprintf("%s\nhead: {count: %d, state: /shared/state}\n%s", lab.SharedState, count, more)
}

const lastingJob = `cd /shared/work; printf '%s\n' '#include <mpi.h>' '#include <stdio.h>' '#include <unistd.h>' 'int main() { int end = 0, all = 0; MPI_Init(0, 0);' \
	'while (!all) { usleep(300000); end = !access("end", F_OK); MPI_Allreduce(&end, &all, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); }' \
	'puts("finished"); return MPI_Finalize(); }' | mpicc -x c -o lasting -
	sbatch -Q --no-requeue -J lasting -N2 -n2 -w compute-001,compute-002 -o out --wrap 'srun ./lasting'; sbatch -Q -H -J held --wrap true`

func (c *council) startJob(t *testing.T) {
	t.Helper()
	run(t, c.other(), "install -d -o hpcuser /shared/work; "+asUser(lastingJob))
	eventually(t, c.nodes[1], time.Minute, "pgrep -lx lasting", "lasting")
	time.Sleep(saveTime)
}

// newCouncil starts with one head, and then raises head.count. On Slurm 22.05 a job knows only the heads that there were at its start.
func newCouncil(t *testing.T, image *lab.Image, heads, spares int) (c *council, spare []*lab.Host) {
	t.Helper()
	c = &council{lab: newLab(t)}
	hosts := boot(t, c.lab, lab.Container, image, 2+heads+spares)
	c.heads, c.nodes = map[string]*lab.Host{"head": hosts[0]}, hosts[1:3]
	form(t, hosts[:3], lab.SharedState)
	if image == lab.Debian13 {
		c.startJob(t)
	} else {
		defer c.startJob(t)
	}
	run(t, hosts[0], applyScript(withHeads(heads, "")))
	for i, host := range hosts[3 : 2+heads] {
		name := fmt.Sprint("head", i+2)
		require.Equal(t, name+" is ready.", run(t, host, joinScript(t, hosts[0], "--head")))
		c.heads[name] = host
	}
	c.awaitWell(t)
	return c, hosts[2+heads:]
}

// other is the first head that is none of those named.
func (c *council) other(than ...string) *lab.Host {
	for _, name := range []string{"head", "head2", "head3"} {
		if c.heads[name] != nil && !slices.Contains(than, name) {
			return c.heads[name]
		}
	}
	return nil
}

func (c *council) awaitWell(t *testing.T) {
	t.Helper()
	eventually(t, c.other(), takeover, `hpcagent status --json | grep -q '`+allReady+`' && states=$(sinfo -hN -t down,drain,no_respond) && [ -z "$states" ] && echo well ||
		{ hpcagent status; sinfo -R; }`, "well")
}

// cutPower waits for Slurm to save, or a job that has just ended would hold its node until its time limit.
func (c *council) cutPower(t *testing.T, head string) {
	t.Helper()
	time.Sleep(saveTime / 2)
	require.NoError(t, c.heads[head].CutPower(t.Context()))
	delete(c.heads, head)
}

// leading waits until a controller is known to be in charge.
func (c *council) leading(t *testing.T) (leader, inCharge string) {
	t.Helper()
	require.NoError(t, lab.Eventually(t.Context(), takeover, func() (err error) {
		leader, inCharge, err = lab.Leading(t.Context(), c.other())
		return err
	}))
	return leader, inCharge
}

// takesJobs returns once a job that is submitted on the host has run.
func takesJobs(t *testing.T, host *lab.Host) {
	t.Helper()
	eventually(t, host, takeover, asUser("cd /tmp; timeout 40 srun -Q -t 1 -w compute-001 echo ran"), "ran")
}

func (c *council) finishJob(t *testing.T, head *lab.Host) {
	t.Helper()
	assert.Equal(t, "held PENDING\nlasting RUNNING", run(t, head, "squeue -h -n held,lasting -o '%j %T' | sort"))
	run(t, head, "touch /shared/work/end")
	eventually(t, head, takeover, "squeue -h -t all -n lasting -o %T", "COMPLETED")
	assert.Equal(t, 2, strings.Count(run(t, head, "cat /shared/work/out"), "finished"))
}

func TestThreeHeads(t *testing.T) {
	t.Parallel()
	c, spare := newCouncil(t, lab.Debian13, 3, 2)
	first, second, third := c.heads["head"], c.heads["head2"], c.heads["head3"]
	const password = "cat /var/lib/hpcagent/head/credentials/consumer.json"
	assert.Regexp(t, `(?s)\(primary\) at head is UP.*at head2 is UP.*at head3 is UP`, run(t, c.nodes[0], "scontrol ping"))
	assert.Contains(t, fails(t, third, "hpcagent token --head"), "no room for another head")

	t.Run("any head takes commands, one at a time, and all have the outcome", func(t *testing.T) {
		before := run(t, first, password)
		assert.Equal(t, before, run(t, third, password))
		run(t, third, "hpcagent rotate password")
		assert.NotEqual(t, before, run(t, first, password))
		eventually(t, second, time.Minute, password, run(t, first, password))
		assertLogsIn(t, c.lab, second.Address, "hpcuser", fieldOf(t, run(t, first, password), "password"))
		require.NoError(t, c.lab.Each(func(host *lab.Host) (err error) {
			if host == second || host == third {
				_, err = host.Run(t.Context(), "hpcagent rotate munge")
			}
			return err
		}))
		assert.Equal(t, 2, strings.Count(run(t, first, "hpcagent audit"), "replaced the munge key"))
		assert.Contains(t, run(t, second, "hpcagent rotate certs"), "5 machines use the new one")
		run(t, second, "cd /tmp; HPCAGENT_BACKUP_PASSPHRASE=long-enough-for-a-test hpcagent backup b.age")
	})
	t.Run("a controller that hangs is started anew", func(t *testing.T) {
		run(t, first, "pkill -STOP -x slurmctld")
		takesJobs(t, third)
		assert.Contains(t, run(t, first, "journalctl -u hpcagent-agent"), "stopped Slurm's controller here, as the controller hangs")
		c.awaitWell(t)
	})
	t.Run("an upgrade takes one head at a time", func(t *testing.T) {
		assert.Contains(t, run(t, third, "cp /usr/local/bin/hpcagent /tmp/next; echo >>/tmp/next; hpcagent upgrade --binary /tmp/next"), "5 machines run the new binary.")
		c.awaitWell(t)
	})
	t.Run("with the first one off, all goes on", func(t *testing.T) {
		c.cutPower(t, "head")
		assert.Equal(t, "compute-003 is ready.", run(t, spare[0], eventualToken(t, second)))
		takesJobs(t, third)
		assert.Contains(t, run(t, third, "hpcagent rotate munge"), "These follow when they are back: head.")
		assert.Regexp(t, `head +- +\S+ +offline`, fails(t, second, "hpcagent status"))
		eventually(t, c.nodes[0], time.Minute, "ip rule", "to "+first.Address)
	})
	t.Run("it returns, and takes nothing back", func(t *testing.T) {
		require.NoError(t, first.PowerOn(t.Context()))
		c.awaitWell(t)
		c.heads["head"] = first
		eventually(t, first, time.Minute, "hpcagent status", "stands by with no controller, as the controller on head2 is in charge")
		assert.Equal(t, "inactive", run(t, first, "systemctl is-active slurmctld || true"))
		eventually(t, c.nodes[0], time.Minute, "ip rule | grep -c prohibit || true", "0")
		takesJobs(t, first)
	})
	t.Run("lost again, it is not waited for", func(t *testing.T) {
		require.NoError(t, first.CutPower(t.Context()))
		eventually(t, c.nodes[0], time.Minute, "ip rule", "to "+first.Address)
		require.NoError(t, first.PowerOn(t.Context()))
		c.awaitWell(t)
	})
	t.Run("a lost one is replaced, and is of no account if it boots again", func(t *testing.T) {
		c.cutPower(t, "head2")
		token := ""
		require.NoError(t, lab.Eventually(t.Context(), takeover, func() (err error) {
			token, err = third.Run(t.Context(), "hpcagent node replace --yes --gone head2")
			return err
		}))
		assert.Equal(t, "head2 is ready.", run(t, spare[1], "hpcagent join "+token))
		c.heads["head2"] = spare[1]
		require.NoError(t, second.PowerOn(t.Context()))
		eventually(t, second, time.Minute, "hpcagent status", "this machine was removed from the heads")
		assert.NotEqual(t, "active", run(t, second, "systemctl is-active slurmctld || true"))
		c.awaitWell(t)
		takesJobs(t, spare[1])
	})
	t.Run("the cluster goes back to one head", func(t *testing.T) {
		run(t, first, applyScript(withHeads(1, "")))
		for _, head := range []*lab.Host{spare[1], third} {
			head.PowerOff()
		}
		powerCycle(t, first)
		c.heads = map[string]*lab.Host{"head": first}
		c.awaitWell(t)
		assert.Len(t, nodesOf(t, first), 4)
	})
	c.finishJob(t, first)
}

// eventualToken is a script that joins with a token from a head that may still be electing a leader.
func eventualToken(t *testing.T, head *lab.Host) string {
	t.Helper()
	eventually(t, head, takeover, "timeout 10 hpcagent audit", "revision 1")
	return joinScript(t, head, "")
}

func TestTwoHeads(t *testing.T) {
	t.Parallel()
	c, _ := newCouncil(t, lab.Debian12, 2, 0)
	first, second := c.heads["head"], c.heads["head2"]
	assert.Contains(t, fails(t, second, "hpcagent node remove --yes head2"), "run this on another head")
	run(t, first, applyScript(withHeads(2, "users: [{name: hpcuser}, {name: latest}]")))
	c.cutPower(t, "head")

	takesJobs(t, second)
	assert.Contains(t, fails(t, second, "hpcagent token"), "changes are paused, and jobs go on: head2 does not reach head")
	assert.Contains(t, fails(t, second, "hpcagent node replace --yes head"), "'hpcagent node replace --gone head'")
	token := run(t, second, "hpcagent node replace --yes --gone head")
	assert.Contains(t, run(t, second, "hpcagent audit"), "added the users latest")

	require.NoError(t, first.Rewind(t.Context()))
	require.NoError(t, first.Push(t.Context(), binary, "/usr/local/bin/hpcagent"))
	assert.Equal(t, "head is ready.", run(t, first, "hpcagent join "+token))
	c.heads["head"] = first
	c.awaitWell(t)
	c.cutPower(t, "head2")
	takesJobs(t, first)
	c.finishJob(t, first)
}

func TestAllHeadsAreRestoredFromABackup(t *testing.T) {
	t.Parallel()
	c, _ := newCouncil(t, lab.Debian13, 2, 0)
	first, second := c.heads["head"], c.heads["head2"]
	const passphrase = "export HPCAGENT_BACKUP_PASSPHRASE=long-enough-for-a-test; "
	run(t, second, passphrase+"hpcagent backup "+lab.SharedPath+"/backup")
	blank := func(host *lab.Host) {
		require.NoError(t, host.Rewind(t.Context()))
		require.NoError(t, host.Push(t.Context(), binary, "/usr/local/bin/hpcagent"))
	}
	blank(first)
	assert.Contains(t, fails(t, first, passphrase+"hpcagent restore "+lab.SharedPath+"/backup"), "lives and knows more than any backup")
	blank(second)
	assert.Contains(t, run(t, first, passphrase+"hpcagent restore "+lab.SharedPath+"/backup"), "The head is restored")
	assert.Equal(t, "head2 is ready.", run(t, second, joinScript(t, first, "--head")))
	c.awaitWell(t)
	assert.Equal(t, "held", run(t, second, "squeue -h -n held -o %j"))
}
