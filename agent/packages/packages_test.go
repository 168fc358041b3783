package packages_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/agent/host"
	"hpcagent/agent/host/hosttest"
	"hpcagent/agent/packages"
)

var munge = packages.Software{Files: []string{"/usr/sbin/munged"}, Apt: []string{"munge"}, Dnf: []string{"munge"}}

func TestWhatIsPresentStartsNoProgram(t *testing.T) {
	t.Setenv("PATH", "")
	assert.NoError(t, packages.Ensure(t.Context(), hosttest.New(t, map[string]string{"/usr/sbin/munged": ""}), "base", munge))
}

// apt is tested for real with the shipped binary. For dnf, this checks the commands.
func TestAnInstallThatWasCutShortIsFinished(t *testing.T) {
	const record = "#!/bin/sh\necho \"$@\" >>\"$0.calls\"\n"
	machine := hosttest.New(t, map[string]string{"/usr/bin/dnf": "#!/bin/sh\necho killed >&2; exit 1"})
	t.Setenv("PATH", machine.Path("/usr/bin"))
	require.EqualError(t, packages.Ensure(t.Context(), machine, "base", munge), "install munge: dnf: killed")

	require.NoError(t, machine.Write(host.File{Path: "/usr/sbin/munged"}, host.File{Path: "/usr/bin/dnf", Content: record, Mode: 0o755}))
	for range 2 {
		require.NoError(t, packages.Ensure(t.Context(), machine, "base", munge))
	}
	assert.Equal(t, "install --assumeyes epel-release\ninstall --assumeyes --setopt=install_weak_deps=False --setopt=crb.enabled=1 munge\n",
		hosttest.Read(t, machine, "/usr/bin/dnf.calls"))
}
