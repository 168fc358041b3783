// Package vaulttest runs a real Vault server for a test, with TLS from a private authority.
package vaulttest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Network is where the server runs.
type Network interface {
	Command(ctx context.Context, args ...string) *exec.Cmd
	Listen(ctx context.Context) (net.Listener, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// Loopback is this machine's own.
type Loopback struct{}

// Command implements Network.
func (Loopback) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, args[0], args[1:]...)
}

// Listen implements Network.
func (Loopback) Listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
}

// Dial implements Network.
func (Loopback) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Policy is the one that docs/credentials.md gives.
const Policy = `
path "secret/data/*"     { capabilities = ["create", "read", "update"] }
path "secret/metadata/*" { capabilities = ["delete"] }`

// Server has a KV version 2 engine at secret.
type Server struct {
	// Root is logged in with the root token.
	Root            *api.Client
	Address, CAFile string
	unsealKey       string
}

// Start returns once the server answers. It ends with the test.
func Start(t *testing.T, network Network) *Server {
	t.Helper()
	listener, err := network.Listen(t.Context())
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	folder, address := t.TempDir(), listener.Addr().String()
	host, _, _ := net.SplitHostPort(address)
	log, err := os.Create(filepath.Join(folder, "log"))
	require.NoError(t, err)
	defer log.Close()
	command := network.Command(t.Context(), "vault", "server", "-dev-tls", "-dev-tls-cert-dir="+folder, "-dev-tls-san="+host,
		"-dev-listen-address="+address, "-dev-root-token-id=root", "-dev-no-store-token")
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, command.Start(), "scripts/setup test installs Vault")
	t.Cleanup(func() { _ = command.Wait() })
	server := &Server{Address: "https://" + address, CAFile: filepath.Join(folder, "vault-ca.pem")}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		printed, _ := os.ReadFile(log.Name())
		key := regexp.MustCompile(`Unseal Key: (\S+)\s`).FindSubmatch(printed)
		require.NotNil(t, key, string(printed))
		server.unsealKey = string(key[1])
	}, time.Minute, 20*time.Millisecond)
	config := api.DefaultConfig()
	config.Address = server.Address
	transport, _ := config.HttpClient.Transport.(*http.Transport)
	transport.DialContext, transport.Proxy = network.Dial, nil
	require.NoError(t, config.ConfigureTLS(&api.TLSConfig{CACert: server.CAFile}))
	server.Root, err = api.NewClient(config)
	require.NoError(t, err)
	server.Root.SetToken("root")
	require.NoError(t, server.Root.Sys().PutPolicy("hpcagent", Policy))
	require.NoError(t, server.Root.Sys().EnableAuthWithOptions("approle", &api.EnableAuthOptions{Type: "approle"}))
	return server
}

// AppRole makes a role with Policy, whose tokens last ttl and can be renewed up to maxTTL.
func (s *Server) AppRole(t *testing.T, ttl, maxTTL time.Duration) (roleID, secretID string) {
	t.Helper()
	role := fmt.Sprint("auth/approle/role/for-", ttl)
	_, err := s.Root.Logical().Write(role, map[string]any{"token_policies": "hpcagent", "token_ttl": ttl.String(), "token_max_ttl": maxTTL.String()})
	require.NoError(t, err)
	id, err := s.Root.Logical().Read(role + "/role-id")
	require.NoError(t, err)
	secret, err := s.Root.Logical().Write(role+"/secret-id", nil)
	require.NoError(t, err)
	return fmt.Sprint(id.Data["role_id"]), fmt.Sprint(secret.Data["secret_id"])
}

// Read returns an entry's fields.
func (s *Server) Read(t *testing.T, path string) map[string]string {
	t.Helper()
	secret, err := s.Root.KVv2("secret").Get(t.Context(), path)
	require.NoError(t, err)
	fields := map[string]string{}
	for name, value := range secret.Data {
		fields[name] = fmt.Sprint(value)
	}
	return fields
}

// Write replaces an entry, as someone other than hpcagent would.
func (s *Server) Write(t *testing.T, path string, fields map[string]any) {
	t.Helper()
	_, err := s.Root.KVv2("secret").Put(t.Context(), path, fields)
	require.NoError(t, err)
}

// Empty reports whether the engine holds no entry at all, not even a deleted one.
func (s *Server) Empty(t *testing.T) bool {
	t.Helper()
	listed, err := s.Root.Logical().List("secret/metadata")
	require.NoError(t, err)
	return listed == nil
}

// Seal returns the function that unseals.
func (s *Server) Seal(t *testing.T) func() {
	t.Helper()
	require.NoError(t, s.Root.Sys().Seal())
	return func() {
		_, err := s.Root.Sys().Unseal(s.unsealKey)
		require.NoError(t, err)
		require.Eventually(t, func() bool { _, err := s.Root.Sys().ListMounts(); return err == nil }, time.Minute, 20*time.Millisecond)
	}
}
