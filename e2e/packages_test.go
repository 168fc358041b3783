//go:build e2e

package e2e

import (
	"debug/elf"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func TestPackagesHoldBothBinariesAndTheManuals(t *testing.T) {
	t.Parallel()
	for pattern, lister := range map[string][]string{
		"*_amd64.deb": {"dpkg-deb", "--contents"}, "*_arm64.deb": {"dpkg-deb", "--contents"},
		"*.x86_64.rpm": {"rpm", "-qlp"}, "*.aarch64.rpm": {"rpm", "-qlp"},
	} {
		listing, err := lab.Output(exec.CommandContext(t.Context(), lister[0], lister[1], builtPackage(t, pattern)))
		require.NoError(t, err)
		for _, path := range []string{
			"/usr/bin/hpcagent", "/usr/lib/hpcagent/hpcagent-linux-amd64", "/usr/lib/hpcagent/hpcagent-linux-arm64",
			"/usr/lib/systemd/system/hpcagent-agent.service", "/usr/share/man/man1/hpcagent-up.1.gz",
			"/usr/share/bash-completion/completions/hpcagent", "/_hpcagent", "/hpcagent.fish",
		} {
			assert.Contains(t, listing, path, pattern)
		}
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := elf.Open(installed + "/lib/hpcagent/hpcagent-linux-" + arch)
		require.NoError(t, err)
		assert.Equal(t, machine, program.Machine)
		assert.Nil(t, program.Section(".interp"), "it is static")
		require.NoError(t, program.Close())
	}
	page, err := lab.Output(exec.CommandContext(t.Context(), "man", "-M", installed+"/share/man", "hpcagent-down"))
	require.NoError(t, err)
	assert.Contains(t, page, "--delete-data")
}

// From the .deb, on machines with no Slurm, whose package manager is busy and whose way out comes late.
func TestBlankMachinesInstallWhatTheyNeed(t *testing.T) {
	t.Parallel()
	network := newLab(t)
	hosts, err := network.Boot(t.Context(), lab.Container, lab.Blank, 2)
	require.NoError(t, err)
	head, node := hosts[0], hosts[1]
	mirror := offerPackages(t, network, lab.Blank)
	for _, host := range hosts {
		require.NoError(t, host.Push(t.Context(), builtPackage(t, "*_"+runtime.GOARCH+".deb"), "/tmp/hpcagent.deb"))
		run(t, host, "dpkg -i /tmp/hpcagent.deb")
	}
	hold := func(lock string) {
		run(t, node, `systemd-run --collect --service-type=notify -p NotifyAccess=all --unit=holder python3 -c '
import fcntl, os, signal
lock = open("`+lock+`", "w"); fcntl.lockf(lock, fcntl.LOCK_EX); os.system("systemd-notify --ready"); signal.pause()'`)
	}

	mirror.Down.Store(true)
	hold("/var/lib/dpkg/lock-frontend")
	run(t, head, initScript(""))
	join := joinScript(t, head, "")
	run(t, node, join+" --no-wait")
	eventually(t, head, time.Minute, "hpcagent status", "(python3) to release /var/lib/dpkg/lock-frontend")
	run(t, node, "systemctl stop holder")
	hold("/var/lib/apt/lists/lock")
	eventually(t, head, time.Minute, "hpcagent status", "(python3) to release /var/lib/apt/lists/lock")
	eventually(t, head, time.Minute, "hpcagent status | grep '^head.*configuring'", "502")
	run(t, node, "systemctl is-active holder; systemctl stop holder")
	mirror.Down.Store(false)

	run(t, node, join)
	assert.Contains(t, run(t, head, "hpcagent verify"), "Verified: hpcuser ran")
	assert.Regexp(t, `\*\*\* 24\.11\.\S+ 990`, run(t, node, "apt-cache policy slurmd"), "the release is pinned")
	run(t, node, "test ! -e /usr/sbin/slurmctld; test ! -e /etc/systemd/system/hpcagent-agent.service")

	run(t, node, "dpkg -i /tmp/hpcagent.deb")
	eventually(t, node, time.Minute, "hpcagent status --json", allReady)
	run(t, node, "dpkg -r hpcagent; systemctl is-active slurmd")
	fails(t, node, "systemctl is-active hpcagent-agent")
}
