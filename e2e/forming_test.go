//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

const (
	mungeFingerprint = "sha256sum /etc/munge/munge.key"
	daemonIDs        = "systemctl show --value -p InvocationID munge slurmd slurmctld"
	// Only the cluster's own network gets in, as the manual advises.
	firewall = `nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; policy drop; };
		add rule inet wall in iif lo accept; add rule inet wall in ip saddr ` + lab.Network + ` accept'`
)

func TestExistingMachinesFormACluster(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		t.Helper()
		hosts := boot(t, newLab(t), lab.Container, image, 3)
		head, first, second := hosts[0], hosts[1], hosts[2]
		keyInImage := run(t, head, mungeFingerprint)
		for _, host := range hosts {
			run(t, host, firewall)
		}
		run(t, first, "echo '# mine' >/etc/slurm/slurm.conf; echo '10.9.9.9 printer' >>/etc/hosts; hostname host60.example.org")
		// As a package leaves it: started, with no configuration.
		run(t, second, "systemctl --no-block start slurmd")
		form(t, hosts, "pools: [{name: compute, count: 5, cpus: 2}]")

		t.Run("verify runs MPI across nodes and names what it skipped", func(t *testing.T) {
			output := run(t, head, "hpcagent verify")
			assert.Contains(t, output, "rank 3 of 4 on compute-002: sum 10")
			assert.Contains(t, output, "Skipped: the shared home")
			assert.Empty(t, run(t, first, "find /tmp -name '.hpcagent*'"))
		})
		t.Run("status lists the machines that joined", func(t *testing.T) {
			assert.Contains(t, run(t, head, "hpcagent status"), "no usable cgroup controllers")
			nodes := nodesOf(t, head)
			require.Len(t, nodes, 3)
			joined := nodes["compute-002"]
			assert.Equal(t, node{"compute-002", "compute", second.Address, "ready", "", joined.SSHHostKey, joined.Declared, joined.Measured}, joined)
			assert.Equal(t, shape{2, joined.Measured.MemoryMiB * 95 / 100}, joined.Declared)
			assert.Contains(t, run(t, first, asUser("hpcagent status")), "compute-001: ready")
		})
		t.Run("the measure is slurmd's", func(t *testing.T) {
			measured := nodesOf(t, head)["compute-001"].Measured
			assert.Regexp(t, fmt.Sprintf(`CPUs=%d .*RealMemory=%d\b`, measured.CPUs, measured.MemoryMiB), run(t, first, "slurmd -C"))
		})
		t.Run("srun and mpirun need no flags", func(t *testing.T) {
			for _, host := range hosts {
				run(t, host, asUser(mpiProgram))
			}
			assert.Equal(t, "4 4 4 4", run(t, head, asUser("srun -n4 ./ranks")))
			assert.Equal(t, "4 4 4 4", run(t, head, asUser("salloc -Q -n4 mpirun ./ranks")))
			assert.Equal(t, "2 2", run(t, first, asUser("HWLOC_SYNTHETIC='core:1 pu:2' mpirun -n 2 ./ranks")), "one core, two threads")
		})
		t.Run("jobs ask for memory and share a node", func(t *testing.T) {
			assert.Equal(t, "both", run(t, head, asUser("salloc -Q -w compute-001 -n1 env -i srun -I10 -w compute-001 --mem=100M /bin/echo both")))
		})
		t.Run("the image's munge key is replaced", func(t *testing.T) {
			assert.NotEqual(t, keyInImage, run(t, first, mungeFingerprint))
			assert.Equal(t, "munge 400", run(t, first, "stat -c '%U %a' /etc/munge/munge.key"))
			run(t, second, "echo "+run(t, first, "munge -n")+" | unmunge")
		})
		t.Run("an ordinary user gets at no secret", func(t *testing.T) {
			for _, host := range hosts {
				readable := run(t, host, asUser("find /var/lib/hpcagent /etc/munge -type f -readable 2>/dev/null || true"))
				assert.Subset(t, []string{"/var/lib/hpcagent/agent/joined"}, strings.Fields(readable))
			}
			assert.Contains(t, fails(t, head, asUser("hpcagent token")), "needs root")
			assert.Contains(t, fails(t, head, asUser("hpcagent relay unix /run/hpcagent-headd/admin.sock")), "permission denied")
		})
		t.Run("the admin's own settings stay", func(t *testing.T) {
			assert.Equal(t, "# mine", run(t, first, "cat /etc/slurm/slurm.conf.before-hpcagent"))
			assert.Contains(t, run(t, first, "getent hosts printer"), "10.9.9.9")
		})
		t.Run("a second run changes nothing", func(t *testing.T) {
			for _, host := range hosts {
				before := run(t, host, "touch /run/mark; "+daemonIDs)
				run(t, host, "systemctl restart hpcagent-agent")
				eventually(t, head, time.Minute, "hpcagent status --json", allReady)
				run(t, head, initScript("pools: [{name: compute, count: 5, cpus: 2}]"))
				eventually(t, host, time.Minute, "hpcagent status --json", allReady)
				assert.Equal(t, before, run(t, host, daemonIDs))
				assert.Empty(t, run(t, host, "find /etc /var/lib/hpcagent/agent -type f -newer /run/mark"))
			}
		})
		t.Run("a node keeps its name whatever the host name", func(t *testing.T) {
			run(t, first, "hostname other.example.org; systemctl stop slurmd")
			eventually(t, first, time.Minute, "systemctl is-active slurmd && hpcagent status --json", allReady)
			assert.Equal(t, "compute-001", run(t, head, "srun -w compute-001 printenv SLURMD_NODENAME"))
		})
	})
}

func TestJobsComeFirst(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		t.Helper()
		hosts := boot(t, newLab(t), lab.Container, image, 5)
		head, first := hosts[0], hosts[1]
		form(t, hosts[:3], "pools: [{name: compute, count: 3, cpus: 2}]")
		const job = `srun sh -c "echo started; until [ -e /tmp/enough ]; do sleep 0.1; done" && [ $(srun hostname | wc -l) = 2 ] && echo survived`
		run(t, head, asUser("sbatch -N2 -o /tmp/job.out --wrap '"+job+"'"))
		eventually(t, first, time.Minute, "cat /tmp/job.out", "started\nstarted")

		run(t, hosts[3], joinScript(t, head, ""))
		assert.Equal(t, "3", run(t, head, asUser("srun -N3 hostname | wc -l")), "old and new nodes together")
		assert.Contains(t, fails(t, head, "hpcagent token"), "pool compute is full")

		run(t, head, initScript("pools: [{name: compute, count: 3, cpus: 2}, {name: small, cpus: 1}]\nusers: [{name: hpcuser}, {name: second}]"))
		assert.Equal(t, "small-001 is ready.", run(t, hosts[4], joinScript(t, head, "--pool small")))
		assert.Equal(t, "second", run(t, head, "runuser --login second -c 'srun -Q -p small whoami'"))

		run(t, head, "systemctl kill -s KILL hpcagent-headd hpcagent-agent")
		run(t, first, "systemctl kill -s KILL hpcagent-agent")
		eventually(t, head, time.Minute, "hpcagent status --json", allReady)
		for _, node := range hosts[1:3] {
			run(t, node, "touch /tmp/enough")
		}
		eventually(t, first, time.Minute, "cat /tmp/job.out", "survived")
		assert.Contains(t, run(t, head, "hpcagent verify"), "1 of 1 nodes of pool small")
	})
}

func TestMachinesComeBack(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		t.Helper()
		hosts := boot(t, newLab(t), lab.Container, image, 3)
		head, first := hosts[0], hosts[1]
		form(t, hosts, "")
		job := run(t, head, asUser("sbatch --parsable --hold --wrap true"))

		run(t, head, "systemctl stop hpcagent-headd")
		assert.Contains(t, fails(t, head, "hpcagent status"), "the head daemon is not running")
		// What cloud-init does at each boot with manage_etc_hosts.
		run(t, first, "echo 127.0.0.1 localhost >/etc/hosts; echo instance-7 >/etc/hostname")
		powerCycle(t, first)
		eventually(t, first, time.Minute, "hpcagent status --json", allReady)
		assert.Contains(t, run(t, first, "hpcagent status"), "not connected: cannot reach the head")
		assert.Equal(t, "compute-001\ncompute-002", run(t, first, asUser("srun -Q -N2 hostname | sort")))

		run(t, head, "systemctl stop hpcagent-agent; systemctl stop slurmctld")
		powerCycle(t, head)
		eventually(t, head, time.Minute, "hpcagent status --json", allReady)

		// A drain is lifted from a node that has yet to register with the new controller.
		run(t, first, "systemctl kill --kill-whom=main -s STOP slurmd")
		run(t, head, "hpcagent node drain compute-001; systemctl restart slurmctld")
		eventually(t, head, time.Minute, "sinfo -hn compute-001 -O StateComplete", "unknown+drain")
		assert.Equal(t, "Resumed compute-001.", run(t, head, "hpcagent node resume compute-001"))
		run(t, first, "systemctl kill --kill-whom=main -s CONT slurmd")
		eventually(t, head, time.Minute, "sinfo -hn compute-001 -o %T.", "idle.")
		assert.Equal(t, job, run(t, head, "squeue -h -o %i"))
		run(t, head, "hpcagent verify")
	})
}
