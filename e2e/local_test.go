//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	fromMakeInstall = `cp -R ` + installed + `/. "$1"`
	fullProof       = "Verified: hpcuser ran 4 MPI ranks on 2 of 2 nodes of pool compute through Slurm, from the shared home."
	// One that has ended may not have been reaped yet.
	findVMs  = "pgrep --runstates R,S,D -u " + adminAccount + " qemu"
	bootTime = 10 * time.Minute
)

// interruptUp runs 'up' until it prints a line, and then does what Ctrl-C does.
func interruptUp(line string) string {
	return `set -m; hpcagent up -f demo.yaml 2>up.log &
		until grep -q '` + line + `' up.log; do kill -0 $! || { cat up.log; exit 1; }; sleep 0.2; done
		kill -INT $!; wait $! || echo "exit $?"; cat up.log`
}

func TestLocalCluster(t *testing.T) {
	admin := newAdmin(t, fromMakeInstall)
	user, headAdmin, nodeAdmin := via{admin, ""}, via{admin, "--admin"}, via{admin, "--admin compute-001"}
	admin.writeFile(t, "demo", "", "")

	assert.Contains(t, run(t, admin, "hpcagent up -f demo.yaml --dry-run; test ! -e state"), "compute-002  192.168.100.61")
	assert.Contains(t, run(t, admin, interruptUp("compute-002  waiting")), "exit 130")
	assert.Contains(t, fails(t, admin, "hpcagent status"), "booting")
	assert.Contains(t, run(t, admin, interruptUp("Setting up the head")), "exit 130")
	output := run(t, admin, "hpcagent up")
	t.Log(output)
	require.Contains(t, output, fullProof)
	assert.Regexp(t, `ready after \d+s \(image \d+s, boot \d+s, .*\nLog in as hpcuser with: hpcagent ssh$`, output)
	assert.Regexp(t, `demo +local +3 of 3 machines running`, run(t, admin, "hpcagent list"))

	t.Run("a user works from the shared home, held by cgroups", func(t *testing.T) {
		run(t, admin, `mkdir in; echo kept >"in/a file"; hpcagent cp in :; hpcagent cp compute-002:in out; diff -r in out`)
		assert.Equal(t, "4 4 4 4", run(t, user, mpiProgram+"; salloc -Q -n4 mpirun ./ranks"))
		assert.Regexp(t, `(?s)^nfs\n1\n.*/job_\d+/`, run(t, user, "srun -n1 sh -c 'stat -f -c %T .; nproc; cat /proc/self/cgroup'"))
		assert.Contains(t, fails(t, user, "sudo -n true"), "password is required")
		assert.Contains(t, fails(t, nodeAdmin, "sudo ls /home/hpcuser"), "Permission denied", "root is squashed")
		assert.Equal(t, "8", run(t, headAdmin, "sudo cat /proc/fs/nfsd/threads"))
		assert.Empty(t, run(t, user, "ip route show default"))
		assert.Equal(t, "b false", run(t, nodeAdmin, "busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager RemoveIPC"),
			"a logout leaves the shared memory of the user's jobs")
	})
	t.Run("the VMs listen on loopback only", func(t *testing.T) {
		listening := strings.Fields(run(t, admin, "ss -Htulnp | awk '/qemu/ {print $5}'"))
		require.Len(t, listening, 1)
		assert.Regexp(t, `^127\.0\.0\.1:`, listening[0])
	})
	t.Run("what user-data holds is worthless", func(t *testing.T) {
		token := regexp.MustCompile(`hpc1\.[\w-]+`).FindString(run(t, nodeAdmin, "sudo cat /var/lib/cloud/instance/user-data.txt"))
		require.NotEmpty(t, token)
		assert.Contains(t, fails(t, via{admin, "--admin compute-002"},
			"sudo unshare --mount sh -c 'mount -t tmpfs none /var/lib/hpcagent; hpcagent join "+token+"'"), "token already spent")
		keyInUse := run(t, headAdmin, "sudo sed -n 3p /etc/ssh/ssh_host_ed25519_key")
		assert.NotContains(t, run(t, headAdmin, "sudo cat /var/lib/cloud/instance/user-data.txt"), keyInUse)
		assert.NotContains(t, run(t, admin, "cat state/hpcagent/demo/state.json"), "handover")
	})
	t.Run("a skewed clock is named", func(t *testing.T) {
		run(t, nodeAdmin, "sudo date -s '10 minutes'; sudo systemctl restart hpcagent-agent")
		eventually(t, admin, 2*time.Minute, "hpcagent status | grep compute-001", "clock: clock skew: the node's clock is")
		run(t, nodeAdmin, "sudo date -s '10 minutes ago'")
		eventually(t, admin, 2*time.Minute, "hpcagent status --json", allReady)
	})
	t.Run("a node reboots into service while the NFS server is late", func(t *testing.T) {
		run(t, headAdmin, "sudo systemctl stop hpcagent-agent; sudo exportfs -ua")
		run(t, nodeAdmin, `sudo sh -ec 'useradd -M owner -d /home/owner; umount /home; install -d -o owner /home/owner /home/owner/.ssh
			install -o owner -m 600 ~hpcadmin/.ssh/authorized_keys /home/owner/.ssh/; echo manage_etc_hosts: true >/etc/cloud/cloud.cfg.d/50-site.cfg
			sync; systemd-run --on-active=1 --timer-property=AccuracySec=1s reboot -ff'`)
		eventually(t, nodeAdmin, bootTime, "pgrep slurmd || hpcagent status", "home: mount 192.168.100.50:/home")
		run(t, headAdmin, "sudo exportfs -r; sudo systemctl start hpcagent-agent")
		eventually(t, admin, bootTime, "hpcagent status --json", allReady)
		assert.Equal(t, "owner", run(t, admin, "ssh -F state/hpcagent/demo/ssh_config owner@compute-001 whoami"), "a local account keeps its key")
		assert.Contains(t, run(t, admin, "hpcagent verify"), fullProof)
	})
	t.Run("up never replaces a machine unasked", func(t *testing.T) {
		admin.writeFile(t, "demo", "", "users: [{name: newcomer}, {name: hpcuser}]\npools: [{count: 1}]")
		assert.Contains(t, fails(t, admin, "hpcagent up -f demo.yaml --yes"), "the first user cannot change; to replace the machines and keep the homes, run 'hpcagent down'")
		assert.Contains(t, fails(t, admin, "hpcagent down"), "add --yes")
	})
	t.Run("homes outlive the machines, and keep their owners", func(t *testing.T) {
		assert.Contains(t, run(t, admin, "hpcagent down --yes"), "Its homes are kept")
		fails(t, admin, findVMs)
		assert.Contains(t, run(t, admin, "hpcagent up -f demo.yaml"), "Verified: newcomer ran 2 MPI ranks")
		assert.Equal(t, "hpcuser\nkept", run(t, headAdmin, "cd /; sudo stat -c %U /home/hpcuser/in; sudo -u hpcuser cat '/home/hpcuser/in/a file'"))
	})
	t.Run("a VM that is off is named", func(t *testing.T) {
		run(t, admin, "kill $(cat state/hpcagent/demo/machines/compute-001.pid)")
		eventually(t, admin, time.Minute, "hpcagent status | grep compute-001", "its VM is not running")
		eventually(t, admin, 3*time.Minute, "timeout 5 hpcagent logs compute-001 -n 1000", "hpcagent: joined as compute-001")
	})
	run(t, admin, "hpcagent down --yes --delete-data; test ! -e state/hpcagent")
	fails(t, admin, findVMs)
}
