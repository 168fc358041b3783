package terraform

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/proto/spec"
)

// backend is what Terraform's http backend talks to. Its lock outlives whoever took it.
type backend struct {
	sync.Mutex
	state, lock []byte
	refuseState bool
}

func (b *backend) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	b.Lock()
	defer b.Unlock()
	body, _ := io.ReadAll(request.Body)
	switch {
	case request.Method == "LOCK" && b.lock != nil:
		response.WriteHeader(http.StatusLocked)
		_, _ = response.Write(b.lock)
	case request.Method == "LOCK":
		b.lock = body
	case request.Method == "UNLOCK":
		b.lock = nil
	case request.Method == http.MethodGet:
		_, _ = response.Write(b.state)
	case b.refuseState:
		response.WriteHeader(http.StatusForbidden)
	default:
		b.state = body
	}
}

func (b *backend) set(change func()) {
	b.Lock()
	defer b.Unlock()
	change()
}

type rig struct {
	*backend
	program, folder string
	root            Root
	notes           sync.Map
}

var oneMachine = Inputs{Cluster: Cluster{Name: "demo"}, Machines: map[string]Machine{"head": {Address: netip.MustParseAddr("10.0.0.50")}}}

func withEachProgram(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"terraform", "tofu"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, err := exec.LookPath(name)
			require.NoError(t, err, "scripts/setup test installs it")
			here, err := filepath.Abs(".")
			require.NoError(t, err)
			r := &rig{backend: &backend{}, program: program, folder: t.TempDir()}
			server := httptest.NewServer(r.backend)
			t.Cleanup(server.Close)
			r.root = Root{Folder: here, ClusterID: "one", Provider: spec.Provider{
				Type: spec.ProviderTerraform, Module: "./testdata/slow", Settings: spec.Values{"folder": r.folder},
				Backend: &spec.Backend{Type: "http", Settings: spec.Values{"address": server.URL, "lock_address": server.URL, "unlock_address": server.URL}},
			}}
			test(t, r)
		})
	}
}

func (r *rig) plan(t *testing.T) (*Stack, *Plan, error) {
	t.Helper()
	stack, err := Open(t.Context(), filepath.Join(r.folder, "stack"), r.program, r.root, func(note string) { r.notes.Store(note, true) })
	require.NoError(t, err)
	plan, err := stack.Plan(t.Context(), oneMachine, map[string]string{"head": "canary"})
	return stack, plan, err
}

// applying returns Terraform's process id once it is in the middle of making the machine.
func (r *rig) applying(ctx context.Context, t *testing.T) (pid int, ended <-chan error) {
	t.Helper()
	stack, plan, err := r.plan(t)
	require.NoError(t, err)
	result := make(chan error, 1)
	go func() { _, err := stack.Apply(ctx, plan); result <- err }()
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(filepath.Join(r.folder, "started"))
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	return pid, result
}

func (r *rig) letFinish(t *testing.T) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(r.folder, "go"), nil, 0o600))
}

func (r *rig) apply(t *testing.T) Outputs {
	t.Helper()
	r.letFinish(t)
	stack, plan, err := r.plan(t)
	require.NoError(t, err)
	require.NoError(t, plan.Guard(Permit{}))
	outputs, err := stack.Apply(t.Context(), plan)
	require.NoError(t, err)
	stack.Close()
	return outputs
}

func TestSettingsStayTextAndABackendServesOneCluster(t *testing.T) {
	withEachProgram(t, func(t *testing.T, r *rig) {
		const text = `${file("/etc/hostname")} %{ if true }"`
		r.root.Provider.Settings["text"] = text
		first := r.apply(t)
		assert.Equal(t, text, first.SSHHost)
		assert.NoFileExists(t, filepath.Join(r.folder, "stack", stateFile))
		assert.Equal(t, first, r.apply(t), "with nothing to do, the outputs come from the plan")
		_, err := exec.CommandContext(t.Context(), "grep", "-r", "canary", r.folder).Output()
		assert.Error(t, err, "no user-data stays in the folder")

		r.root.ClusterID = "two"
		_, _, err = r.plan(t)
		assert.ErrorContains(t, err, "This backend holds the state of another cluster")
	})
}

func TestAnInterruptLeavesNoLock(t *testing.T) {
	withEachProgram(t, func(t *testing.T, r *rig) {
		ctx, interrupt := context.WithCancel(t.Context())
		_, ended := r.applying(ctx, t)
		interrupt()
		require.ErrorIs(t, <-ended, context.Canceled)
		r.set(func() { assert.Nil(t, r.lock) })
		assert.NotEmpty(t, r.apply(t).MachineIDs["head"])
	})
}

func TestOnlyOurOwnDeadRunsLockIsLifted(t *testing.T) {
	withEachProgram(t, func(t *testing.T, r *rig) {
		pid, ended := r.applying(t.Context(), t)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		require.ErrorContains(t, <-ended, "killed; run the same command again")
		r.letFinish(t)
		var ours []byte
		r.set(func() { ours, r.lock = r.lock, bytes.Replace(r.lock, []byte(`"Who":"`), []byte(`"Who":"other-`), 1) })
		_, _, err := r.plan(t)
		require.ErrorContains(t, err, "Error acquiring the state lock")
		r.set(func() { r.lock = ours })
		assert.NotEmpty(t, r.apply(t).MachineIDs["head"])
		_, told := r.notes.Load("lifting the lock that the stopped Terraform left")
		assert.True(t, told)
	})
}

func TestAStateThatTheBackendRefusedIsNotLost(t *testing.T) {
	withEachProgram(t, func(t *testing.T, r *rig) {
		_, ended := r.applying(t.Context(), t)
		r.set(func() { r.refuseState = true })
		r.letFinish(t)
		require.Error(t, <-ended)
		r.set(func() { r.refuseState = false })
		_, plan, err := r.plan(t)
		require.NoError(t, err)
		assert.Empty(t, plan.Changes())
	})
}
