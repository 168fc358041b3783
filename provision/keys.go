package provision

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

const (
	// The management key that last logged in. OpenSSH needs a file, and Vault may be out of reach.
	managementKeyFile = "id_ed25519"
	// Makes OpenSSH pick that key from an agent.
	personalKeyFile = "personal.pub"
)

// personalKey is an admin's own. Its private half stays where it is: in Path, or else in their ssh-agent.
type personalKey struct {
	Public string `json:"public"`
	Path   string `json:"path,omitempty"`
}

// ownKey is a key that this machine can sign with.
type ownKey struct {
	ssh.Signer
	personalKey
}

// ownKeys finds the user's keys as OpenSSH would, after those in first.
func ownKeys(ctx context.Context, first ...string) (keys []ownKey, done func()) {
	home, _ := os.UserHomeDir()
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		first = append(first, filepath.Join(home, ".ssh", name))
	}
	for _, path := range first {
		// One with a passphrase serves through the agent.
		if key, err := readKey(path); err == nil {
			keys = append(keys, ownKey{key.Signer, personalKey{key.Public(), path}})
		}
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return keys, func() {}
	}
	signers, _ := agent.NewClient(socket).Signers()
	for _, signer := range signers {
		keys = append(keys, ownKey{signer, personalKey{Public: login.KeyLine(signer.PublicKey())}})
	}
	return keys, func() { _ = socket.Close() }
}

func readKey(path string) (login.Key, error) {
	private, err := os.ReadFile(path)
	if err != nil {
		return login.Key{}, err
	}
	return login.ParseKey(string(private))
}

func (c *Cluster) adminWith(key string) string {
	if at := slices.Index(c.File.AdminKeys(), key); at >= 0 {
		return c.File.Admins[at].Name
	}
	return ""
}

// adminKey is the user's own key, if the cluster knows one. It goes before the management key, so that the audit log has a name.
func (c *Cluster) adminKey(ctx context.Context) (key *ownKey, done func()) {
	var chosen personalKey
	if c.state.Personal != nil {
		chosen = *c.state.Personal
	} else if len(c.File.Admins) == 0 {
		return nil, func() {}
	}
	keys, done := ownKeys(ctx, chosen.Path)
	for _, key := range keys {
		if key.Public == chosen.Public || chosen.Public == "" && c.adminWith(key.Public) != "" {
			return &key, done
		}
	}
	return nil, done
}

// keyFiles is for OpenSSH.
func (c *Cluster) keyFiles() (files []string) {
	key, done := c.adminKey(context.Background())
	defer done()
	switch {
	case key != nil && key.Path != "":
		files = []string{key.Path}
	case key != nil && c.writeIfChanged(personalKeyFile, key.Public+"\n") == nil:
		files = []string{c.path(personalKeyFile)}
	}
	if c.state.Personal == nil {
		files = append(files, c.path(managementKeyFile))
	}
	return files
}

// logIn offers the keys one at a time, to know which one the head took. The keyring is asked last, as it may be far away.
func (c *Cluster) logIn(ctx context.Context, server login.Server) (client *ssh.Client, actor string, err error) {
	own, done := c.adminKey(ctx)
	defer done()
	var keys []ssh.Signer
	if own != nil {
		keys = append(keys, own.Signer)
	}
	if cached, err := readKey(c.path(managementKeyFile)); err == nil && c.state.Personal == nil {
		keys = append(keys, cached.Signer)
	}
	var fetched *login.Key
	var fetchErr error
	offered := 0
	next := func() ([]ssh.Signer, error) {
		if offered++; offered <= len(keys) {
			return keys[offered-1 : offered], nil
		}
		if c.state.Personal == nil {
			fetched, fetchErr = c.storedManagementKey(ctx)
		}
		if fetched == nil {
			return nil, nil
		}
		return []ssh.Signer{fetched.Signer}, nil
	}
	client, _, err = server.Dial(ctx, spec.AdminUser, ssh.RetryableAuthMethod(ssh.PublicKeysCallback(next), len(keys)+1))
	switch {
	case errors.Is(err, login.ErrRefused) && c.state.Personal != nil:
		return nil, "", fmt.Errorf("%w; is your key %s still under admins, and in its file or your ssh-agent?", err, login.Fingerprint(c.state.Personal.Public))
	case errors.Is(err, login.ErrRefused):
		return nil, "", errors.Join(fmt.Errorf("%w; if another admin has rotated the management key, use 'hpcagent connect' with a key of your own", err), fetchErr)
	case err != nil:
		return nil, "", err
	case own != nil && offered == 1:
		return client, c.adminWith(own.Public), nil
	case fetched != nil:
		err = c.write(managementKeyFile, []byte(fetched.Private))
	}
	return client, spec.ManagementActor, err
}
