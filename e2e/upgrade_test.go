//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func TestHpcagentIsUpgradedWhileJobsRun(t *testing.T) {
	t.Parallel()
	const runningNow = "sha256sum </proc/$(systemctl show --value -p MainPID hpcagent-agent)/exe"
	r := newRunning(t, lab.Debian13, "")
	r.step(t, "a binary that does not come up reaches one node, which goes back", func(t *testing.T) {
		before := run(t, r.first, runningNow)
		assert.Contains(t, fails(t, r.head, "printf '#!/bin/sh\\nexit 1\\n' >/root/bad; hpcagent upgrade --binary /root/bad"), "compute-001: went back")
		assert.Equal(t, before, run(t, r.first, runningNow))
		assert.Equal(t, "hpcagent", run(t, r.second, "ls /var/lib/hpcagent/bin"))
	})
	r.step(t, "a good one reaches all, also a node that was away", func(t *testing.T) {
		run(t, r.spare, "systemctl stop hpcagent-agent")
		// What follows a program's end is never loaded, but makes it another file.
		next := run(t, r.head, "cp /usr/local/bin/hpcagent /root/next; echo next >>/root/next; sha256sum </root/next")
		assert.Regexp(t, `(?s)upgrading compute-001\n.*upgrading compute-002\n.*upgrading head\n.*when they are back: compute-003`, run(t, r.head, "/root/next upgrade 2>&1"))
		assert.NotContains(t, run(t, r.first, "journalctl -u hpcagent-agent"), "upgrade failed")
		assert.Equal(t, next, run(t, r.head, "sha256sum </proc/$(systemctl show --value -p MainPID hpcagent-headd)/exe"))
		run(t, r.spare, "systemctl start hpcagent-agent")
		for _, host := range r.Hosts {
			eventually(t, host, time.Minute, "sha256sum </usr/local/bin/hpcagent", next)
			assert.Equal(t, next, run(t, host, runningNow))
			assert.NotContains(t, run(t, host, "systemctl list-timers"), "hpcagent-fall-back")
		}
	})
}

// offerUpdate gives a host a package source of its own, with a newer version of a package that it has.
func offerUpdate(installScript string) string {
	return fmt.Sprintf(`rm -rf /etc/apt/sources.list* /srv/updates; mkdir -p /srv/updates/tree/DEBIAN; cd /srv/updates
		build() { printf 'Package: site\nVersion: %%s\nArchitecture: all\nMaintainer: test\nDescription: test\n' $1 >tree/DEBIAN/control; dpkg-deb -b tree $1.deb; }
		build 1; dpkg -i 1.deb; printf '#!/bin/sh\n%s\n' | install /dev/stdin tree/DEBIAN/postinst; build 2
		{ cat tree/DEBIAN/control; echo Filename: ./2.deb; echo Size: $(wc -c <2.deb); echo SHA256: $(sha256sum <2.deb | cut -c-64); } >Packages
		echo 'deb [trusted=yes] file:/srv/updates ./' >/etc/apt/sources.list`, installScript)
}

func TestSystemsAreUpdatedInBatches(t *testing.T) {
	t.Parallel()
	const version, bootID = "dpkg-query -W -f '${Version}' site", "cat /proc/sys/kernel/random/boot_id"
	hosts := boot(t, newLab(t), lab.Container, lab.Debian13, 4)
	head := hosts[0]
	form(t, hosts, "")
	for i, host := range hosts {
		run(t, host, offerUpdate([]string{"true", "true", "false", "true"}[i]))
	}
	booted, rebooted := run(t, hosts[1], bootID), make(chan error, 1)
	go func() { rebooted <- hosts[1].AwaitReboot(t.Context()) }()
	job := run(t, head, asUser("cd /tmp; sbatch --parsable -w compute-001 --wrap 'sleep 6'"))
	eventually(t, head, time.Minute, "squeue -h -o %T", "RUNNING")

	output := fails(t, head, "hpcagent upgrade --os --batch 1")
	require.NoError(t, <-rebooted)
	assert.Regexp(t, `(?s)updating head\n.*updating compute-001\n.*Verified: .*stopped at compute-002.*compute-002: update: apt-get`, output)
	assert.Equal(t, "COMPLETED", run(t, head, "squeue -h -t all -o %T -j "+job))
	assert.NotEqual(t, booted, run(t, hosts[1], bootID))
	assert.Equal(t, []string{"2", "2", "1"}, []string{run(t, head, version), run(t, hosts[1], version), run(t, hosts[3], version)})
	assert.Equal(t, "compute-002 hpcagent is changing this node\nend", run(t, head, drains))
}

func TestALostHeadIsRestored(t *testing.T) {
	t.Parallel()
	network := newLab(t)
	hosts := boot(t, network, lab.Container, lab.Debian13, 4)
	head, removed, late := hosts[0], hosts[2], hosts[3]
	safe := newLaptop(t, network)
	key := run(t, safe, "ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub")
	form(t, hosts[:3], fmt.Sprintf("admins: [{name: a, key: %q}]\nschedule: {backup: daily, backup_folder: /srv}", key))
	oldToken := run(t, head, "hpcagent token")
	run(t, head, asUser("cd /tmp; setsid -f srun -w compute-001 sleep 3600 >/dev/null 2>&1"))
	eventually(t, hosts[1], time.Minute, "pgrep -a sleep", "3600")
	waiting := run(t, head, asUser("cd /tmp; sbatch --parsable --hold --wrap true"))
	// Slurm writes its queue every few seconds.
	eventually(t, head, time.Minute, "grep -l wrap /var/spool/hpcagent/slurmctld/job_state", "job_state")
	assert.Contains(t, run(t, head, "HPCAGENT_BACKUP_PASSPHRASE=word hpcagent backup /root/by-hand"), "It leaves out the homes")
	assert.Contains(t, fails(t, head, "hpcagent backup /root/by-hand"), "file exists")
	assert.Contains(t, fails(t, head, "HPCAGENT_BACKUP_PASSPHRASE=word hpcagent restore /root/by-hand"), "already has a head's state")
	assert.Contains(t, fails(t, head, "HPCAGENT_BACKUP_PASSPHRASE=other hpcagent restore /root/by-hand"), "does not open the backup")
	sealed := run(t, head, "systemctl start hpcagent-backup; ! grep -q hpcuser /srv/*.age; base64 /srv/*.age")
	keyInBackup, hostKey := mungeKey(t, head), run(t, head, "cat /etc/ssh/ssh_host_ed25519_key.pub")
	run(t, head, "hpcagent node remove compute-002 --yes")

	require.NoError(t, head.Rewind(t.Context()))
	require.NoError(t, head.Push(t.Context(), binary, "/usr/local/bin/hpcagent"))
	require.NoError(t, head.Push(t.Context(), safe.home+"/key", "/root/key"))
	output := run(t, head, "echo "+quote(sealed)+" | base64 -d >/root/backup; hpcagent restore -i /root/key /root/backup 2>&1")
	assert.Regexp(t, `(?s)removed since the backup, and stay so: compute-002.*2 machines are ready`, output)
	assert.NotEqual(t, keyInBackup, mungeKey(t, head))
	assert.NotEqual(t, mungeKey(t, head), mungeKey(t, removed))
	assert.Equal(t, hostKey, run(t, head, "cat /etc/ssh/ssh_host_ed25519_key.pub"))
	assert.Equal(t, waiting, run(t, head, "squeue -h -t PENDING,RUNNING -o %A"), "the job whose srun was lost is cancelled")
	assert.Contains(t, fails(t, late, "hpcagent join "+oldToken), "wrong token")
	run(t, late, joinScript(t, head, ""))
	assert.Contains(t, run(t, head, "hpcagent verify"), "on 2 of 2 nodes")
}
