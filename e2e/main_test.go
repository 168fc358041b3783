//go:build e2e

// Package e2e tests the shipped binary against real Slurm, munge, NFS, sshd and cloud-init. It needs root.
package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// What 'make packages' and 'make install' have built.
const (
	dist      = "../dist"
	binary    = dist + "/lib/hpcagent/hpcagent-linux-" + runtime.GOARCH
	installed = dist + "/installed"
)

// shell runs a script somewhere, and returns its standard output.
type shell interface {
	Run(ctx context.Context, script string) (string, error)
}

func run(t *testing.T, where shell, script string) string {
	t.Helper()
	limit := 15 * time.Minute
	if strings.HasPrefix(t.Name(), "TestSlow") {
		limit = 45 * time.Minute
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	output, err := where.Run(ctx, script)
	require.NoError(t, err, script)
	return strings.TrimSpace(output)
}

// fails returns all that a script printed, which must end in failure.
func fails(t *testing.T, where shell, script string) string {
	t.Helper()
	output, err := where.Run(t.Context(), script)
	require.Error(t, err, "%s\nprinted: %s", script, output)
	return err.Error()
}

// eventually runs a script until it prints want, whatever its exit status.
func eventually(t *testing.T, where shell, limit time.Duration, script, want string) {
	t.Helper()
	require.NoError(t, lab.Eventually(t.Context(), limit, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if output, err := where.Run(ctx, script); !strings.Contains(output, want) {
			return fmt.Errorf("%s printed %q (%w), and not %q", script, output, err, want)
		}
		return nil
	}))
}

var quote = shellescape.Quote

const allReady = `"ready":true`

type shape struct {
	CPUs      int `json:"cpus"`
	MemoryMiB int `json:"memory_mib"`
}

type node struct {
	Name, Pool, Address, State, Reason string
	SSHHostKey                         string `json:"ssh_host_key"`
	Declared, Measured                 shape
}

func nodesOf(t *testing.T, where shell) map[string]node {
	t.Helper()
	var status struct{ Nodes []node }
	require.NoError(t, json.Unmarshal([]byte(run(t, where, "hpcagent status --json || true")), &status))
	nodes := map[string]node{}
	for _, node := range status.Nodes {
		nodes[node.Name] = node
	}
	return nodes
}

func builtPackage(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dist, pattern))
	require.NoError(t, err)
	require.Len(t, paths, 1, "run 'make packages'")
	path, err := filepath.Abs(paths[0])
	require.NoError(t, err)
	return path
}

// mpiProgram prints the number of ranks, once from each, after they have all met.
const mpiProgram = `printf '%s\n' '#include <mpi.h>' '#include <stdio.h>' 'int main() { int n; MPI_Init(0, 0);' \
	'MPI_Comm_size(MPI_COMM_WORLD, &n); MPI_Barrier(MPI_COMM_WORLD); printf("%d ", n); return MPI_Finalize(); }' | mpicc -x c -o ranks -`
