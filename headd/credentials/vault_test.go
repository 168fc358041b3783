package credentials

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/headd/credentials/vaulttest"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

func inVault(vault *vaulttest.Server, settings string) string {
	return fmt.Sprintf("vault: {address: %q, %s}", vault.Address, settings)
}

func rootLogin(t *testing.T, vault *vaulttest.Server) *hpcv1.VaultLogin {
	t.Helper()
	authority, err := os.ReadFile(vault.CAFile)
	require.NoError(t, err)
	return &hpcv1.VaultLogin{Token: "root", Ca: authority}
}

func open(t *testing.T, settings string, login *hpcv1.VaultLogin) *Keeper {
	t.Helper()
	file, err := spec.Parse("f", []byte("version: 1\nprovider: {type: none}\n"+settings))
	require.NoError(t, err)
	keeper, err := Open(file, "", login)
	require.NoError(t, err)
	t.Cleanup(keeper.Close)
	return keeper
}

func TestWhatOthersDoInVault(t *testing.T) {
	t.Parallel()
	vault, ctx := vaulttest.Start(t, vaulttest.Loopback{}), t.Context()
	r := newRig(t, inVault(vault, "path: c, fields: {password: pw}"), rootLogin(t, vault))
	keeper := r.open()
	assert.ErrorContains(t, keeper.CheckFree(ctx), "secret/c already holds a secret")

	vault.Write(t, "c", map[string]any{"pw": "piped in\n", "note": "theirs"})
	require.NoError(t, keeper.Settle(ctx, Password, r.head))
	assert.True(t, r.takes("piped in"))
	vault.Write(t, "c", map[string]any{"pw": strings.Repeat("x", 73), "note": "theirs"})
	require.ErrorContains(t, keeper.Settle(ctx, Password, r.head), "secret/c was not applied")
	assert.True(t, r.takes("piped in"))
	require.NoError(t, keeper.Rotate(ctx, Password, r.head))
	assert.Equal(t, "theirs", vault.Read(t, "c")["note"])

	vault.Write(t, "management/c", map[string]any{"private_key": "junk"})
	require.Error(t, keeper.Settle(ctx, SSHKey, r.head))
	require.NoError(t, vault.Root.KVv2("secret").Delete(ctx, "management/c"))
	require.NoError(t, keeper.Rotate(ctx, SSHKey, r.head))
	r.assertSettled(ctx, t, SSHKey)

	other := r.open()
	require.NoError(t, keeper.WriteRecord(ctx, []byte("first")))
	require.ErrorIs(t, other.WriteRecord(ctx, []byte("second")), errConflict)
	require.NoError(t, keeper.Delete(ctx))
	assert.True(t, vault.Empty(t))
}

func TestLoginsOutliveTheirTokens(t *testing.T) {
	t.Parallel()
	vault, ctx := vaulttest.Start(t, vaulttest.Loopback{}), t.Context()
	withRole, withToken := rootLogin(t, vault), rootLogin(t, vault)
	withRole.Token = ""
	withRole.RoleId, withRole.SecretId = vault.AppRole(t, time.Second, 2*time.Second)
	periodic, err := vault.Root.Auth().Token().Create(&api.TokenCreateRequest{Policies: []string{"hpcagent"}, Period: "5s"})
	require.NoError(t, err)
	withToken.Token = periodic.Auth.ClientToken
	keepers := []*Keeper{open(t, inVault(vault, ""), withRole), open(t, inVault(vault, ""), withToken)}
	for _, wait := range []time.Duration{0, 7 * time.Second} {
		time.Sleep(wait)
		for _, keeper := range keepers {
			assert.NoError(t, keeper.CheckFree(ctx))
		}
	}
}

func TestTroubleWithVaultIsNamed(t *testing.T) {
	t.Parallel()
	vault, ctx := vaulttest.Start(t, vaulttest.Loopback{}), t.Context()
	root, role := rootLogin(t, vault), rootLogin(t, vault)
	require.NoError(t, vault.Root.Sys().Mount("old", &api.MountInput{Type: "kv"}))
	for _, mount := range []string{"old", "absent"} {
		assert.ErrorContains(t, open(t, inVault(vault, "mount: "+mount), root).CheckFree(ctx), "no KV version 2 engine at "+mount)
	}
	assert.ErrorContains(t, open(t, inVault(vault, ""), &hpcv1.VaultLogin{Token: "root"}).CheckFree(ctx), "unknown authority")
	assert.ErrorContains(t, open(t, inVault(vault, ""), &hpcv1.VaultLogin{Token: "wrong", Ca: root.GetCa()}).CheckFree(ctx), "the login has expired, or its policy lacks")

	roleID, secretID := vault.AppRole(t, time.Minute, time.Minute)
	role.Token, role.RoleId, role.SecretId = "", roleID, "wrong"
	wrong := open(t, inVault(vault, ""), role)
	for range 10 {
		require.ErrorContains(t, wrong.CheckFree(ctx), "invalid role or secret ID")
	}
	role.SecretId = secretID
	assert.NoError(t, open(t, inVault(vault, ""), role).CheckFree(ctx), "the role is not locked out")
}

// Only Vault's paid edition has namespaces, so this looks at what is sent.
func TestTheNamespaceGoesWithEveryRequest(t *testing.T) {
	var namespaces []string
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		namespaces = append(namespaces, request.Header.Get("X-Vault-Namespace"))
		response.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	assert.Error(t, open(t, fmt.Sprintf("vault: {address: %q, namespace: admin/hpc}", server.URL), &hpcv1.VaultLogin{Token: "t", Namespace: "other"}).CheckFree(t.Context()))
	assert.Equal(t, []string{"admin/hpc", "admin/hpc"}, namespaces)
}

func TestTheHeadNeverGetsTheAdminsOwnLogin(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, ".vault-token"), []byte("from a file\r\n"), 0o600))
	environment := map[string]string{"HOME": home}
	getenv := func(name string) string { return environment[name] }
	login, err := LoginFrom(getenv, OwnLogin)
	require.NoError(t, err)
	assert.Equal(t, "from a file", login.GetToken())
	environment["VAULT_TOKEN"] = "own"
	_, err = LoginFrom(getenv, HeadLogin)
	assert.ErrorIs(t, err, ErrNoLogin)
}
