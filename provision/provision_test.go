package provision

import (
	"encoding/base64"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"hpcagent/proto/trust"
)

func seeded(t *testing.T, settings string) *Cluster {
	t.Helper()
	source, err := NewSource("f", []byte("version: 1\n"+settings))
	require.NoError(t, err)
	cluster, err := Workspace{Folder: t.TempDir()}.Open(source.File.Name)
	require.NoError(t, err)
	unlock, err := cluster.lock()
	require.NoError(t, err)
	defer unlock()
	require.NoError(t, cluster.seed(source, planMachines(source.File, nil)))
	return cluster
}

func TestUserDataIsSmallAndHoldsNoLastingSecret(t *testing.T) {
	small, large := seeded(t, "provider: {type: local}"), seeded(t, "provider: {type: local}\npools: [{count: 32}]")
	assert.Len(t, large.state.Handover.UserData["compute-032"], len(small.state.Handover.UserData["compute-001"]))

	secrets := large.state.Handover
	adminKey, err := os.ReadFile(large.path(adminKeyFile))
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, machine := range large.Machines() {
		script := secrets.UserData[machine.Name]
		assert.Less(t, len(script), 4<<10)
		for _, secret := range []string{string(adminKey), secrets.HostKey, base64.StdEncoding.EncodeToString(secrets.EnrolmentKey)} {
			assert.NotContains(t, script, secret)
		}
		if machine.Name != "head" {
			token, err := trust.ParseToken(regexp.MustCompile(`hpc1\.[\w-]+`).FindString(script))
			require.NoError(t, err)
			assert.Equal(t, machine.TokenHash, trust.HashSecret(token.Secret))
			assert.NotContains(t, script, "PRIVATE KEY")
			seen[string(token.Secret)] = true
		}
	}
	assert.Len(t, seen, 32, "each node has its own token")
}

func TestAURLStaysTextInUserData(t *testing.T) {
	const url = "https://example.org/a'b\"$(false)`false`;END"
	script := seeded(t, "provider:\n  type: local\n  binary_url: "+url).state.Handover.UserData["compute-001"]
	line := regexp.MustCompile(`(?m)^(printf .*) >\$work/url$`).FindStringSubmatch(script)
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", line[1]).Output()
	require.NoError(t, err)
	assert.Equal(t, url, string(printed))
}

func TestTheThrowawayHostKeyCountsOnlyUntilTheHandover(t *testing.T) {
	cluster := seeded(t, "provider: {type: local}")
	check := func(line string) error {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		require.NoError(t, err)
		return cluster.checkHostKey("", nil, key)
	}
	stranger, err := newSSHKey()
	require.NoError(t, err)
	throwaway := cluster.state.Handover.ThrowawayKey
	assert.NoError(t, check(throwaway))
	assert.ErrorIs(t, check(stranger.public), errHostKey)
	cluster.state.Handover = nil
	assert.NoError(t, check(cluster.state.HostKey))
	assert.ErrorIs(t, check(throwaway), errHostKey)
}

func TestOneChangeAtATime(t *testing.T) {
	cluster := seeded(t, "provider: {type: local}")
	unlock, err := cluster.lock()
	require.NoError(t, err)
	defer unlock()
	assert.ErrorContains(t, cluster.Down(t.Context(), true), "another 'hpcagent up' or 'down' is working")
}

func TestHalfAClusterCanBeRemoved(t *testing.T) {
	cluster := seeded(t, "provider: {type: local}")
	require.NoError(t, cluster.write("homes.qcow2", nil))
	require.NoError(t, cluster.Down(t.Context(), false))
	entries, err := os.ReadDir(cluster.path(""))
	require.NoError(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	assert.Equal(t, "homes.qcow2 lock state.json", strings.Join(left, " "))
	require.NoError(t, cluster.Down(t.Context(), true))
	assert.NoDirExists(t, cluster.workspace.Folder)
}
