//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// An account of its own shows that local VMs need no root. Its home keeps the built images between runs.
const (
	adminAccount = "hpcagent-e2e"
	adminHome    = "/var/tmp/" + adminAccount
)

// admin is an ordinary user on this machine, with hpcagent installed outside the checkout.
type admin struct{ folder string }

// newAdmin runs install, a script that must put bin/hpcagent under "$1".
func newAdmin(t *testing.T, install string) admin {
	t.Helper()
	const script = `
		rm -rf "$1"; mkdir -p "$1"
		eval "$3"
		chown -R "$2": "$1"`
	if _, err := user.Lookup(adminAccount); err != nil {
		_, err := lab.Output(exec.CommandContext(t.Context(), "useradd", "--create-home", "--home-dir", adminHome, adminAccount))
		require.NoError(t, err)
	}
	// Spaces, a comma and a length beyond that of a socket's address are all things that real paths have.
	made := admin{adminHome + "/a folder, with a name that is long enough to be too long for the address of a Unix socket"}
	removeClusters := func() {
		_, err := made.Run(context.WithoutCancel(t.Context()),
			`for name in $(ls state/hpcagent); do hpcagent down --cluster $name --yes --delete-data; done`)
		assert.NoError(t, err)
	}
	if _, err := os.Stat(made.folder); err == nil {
		removeClusters()
	}
	_, err := lab.Output(exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", made.folder, adminAccount, install))
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			consoles, _ := made.Run(context.WithoutCancel(t.Context()), "tail -n 20 state/hpcagent/*/machines/*.console")
			t.Log(consoles)
		}
		removeClusters()
		assert.NoError(t, os.RemoveAll(made.folder))
	})
	return made
}

func (a admin) Run(ctx context.Context, script string) (string, error) {
	command := exec.CommandContext(ctx, "setpriv", "--reuid="+adminAccount, "--regid="+adminAccount, "--init-groups", "bash", "-ec", script)
	command.Dir = a.folder
	command.Env = []string{"HOME=" + adminHome, "XDG_STATE_HOME=" + a.folder + "/state", "PATH=" + a.folder + "/bin:/usr/bin:/bin"}
	return lab.Output(command)
}

// writeFile saves a cluster file whose guests have no way out.
func (a admin) writeFile(t *testing.T, name, providerSettings, settings string) {
	t.Helper()
	file := "version: 1\nname: " + name + "\nprovider: {type: local, egress: false, " + providerSettings + "}\n" + settings
	run(t, a, "echo "+shellescape.Quote(file)+" >"+name+".yaml")
}

// via is a shell on a cluster's machine, reached with 'hpcagent ssh' and these options.
type via struct {
	admin   admin
	options string
}

func (v via) Run(ctx context.Context, script string) (string, error) {
	return v.admin.Run(ctx, "hpcagent ssh "+v.options+" -- "+shellescape.Quote("set -e; "+script))
}
