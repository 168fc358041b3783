// Package hosttest makes scratch roots for tests.
package hosttest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hpcagent/agent/host"
)

// New returns a host that has only these files, each of them executable.
func New(t *testing.T, files map[string]string) host.Host {
	t.Helper()
	machine := host.Host{Root: t.TempDir()}
	for path, content := range files {
		require.NoError(t, machine.Write(host.File{Path: path, Content: content, Mode: 0o755}))
	}
	return machine
}

// Read returns one of the host's files.
func Read(t *testing.T, machine host.Host, path string) string {
	t.Helper()
	content, err := machine.Read(path)
	require.NoError(t, err)
	return content
}
