package provision

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

const fetchedFile = "cluster.yaml"

// Invitation is the arguments of 'connect' for another machine. It holds no secret.
func (c *Cluster) Invitation() string {
	return strings.TrimSuffix(c.state.SSHAddress, ":22") + " " + login.Fingerprint(c.state.HostKey)
}

// Connect gives this machine the cluster whose head is server. It logs in with the key in keyFile, or else with the user's usual ones.
func (w Workspace) Connect(ctx context.Context, server login.Server, keyFile string) (*Cluster, error) {
	head, key, err := dialWithOwnKey(ctx, server, keyFile)
	if err != nil {
		return nil, err
	}
	defer head.close()
	copied, file, err := head.fetchCopy(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: file.Name, workspace: w}
	unlock, err := c.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if c.File != nil && c.state.ID != copied.ID {
		return nil, fmt.Errorf("this machine has another cluster called %s; to keep both, set XDG_STATE_HOME to another folder for this one", c.Name)
	}
	c.File, c.state.Personal = cmp.Or(c.File, file), &key
	if !slices.Contains(file.AdminKeys(), key.Public) {
		// The head took it and it is no admin's, so it is the management key.
		if management, err := readKey(key.Path); err == nil {
			if c.state.Personal, err = nil, c.write(managementKeyFile, []byte(management.Private)); err != nil {
				return nil, err
			}
		}
	}
	return c, c.takeCopy(ctx, head, copied, file)
}

// Refresh fetches what other admins have changed.
func (c *Cluster) Refresh(ctx context.Context) error {
	unlock, err := c.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return c.withHead(ctx, func(head *headConnection) error {
		if !c.File.OnCloud() {
			return c.takeCopy(ctx, head, nil, nil)
		}
		copied, file, err := head.fetchCopy(ctx)
		if err != nil {
			return err
		}
		return c.takeCopy(ctx, head, copied, file)
	})
}

// FetchedFile is where Connect and Refresh leave the cluster file, for the admin to edit.
func (c *Cluster) FetchedFile() string { return c.path(fetchedFile) }

func (c *Cluster) takeCopy(ctx context.Context, head *headConnection, copied *headCopy, file *spec.Cluster) error {
	if _, err := c.adopt(ctx, copied, file); err != nil {
		return err
	}
	if err := c.followHead(ctx, head); err != nil {
		return err
	}
	c.state.Outdated = false
	return errors.Join(c.write(fetchedFile, c.state.latestFile()), c.save(ctx), c.writeSSHConfig(spec.HeadName))
}

func (h *headConnection) fetchCopy(ctx context.Context) (*headCopy, *spec.Cluster, error) {
	var content bytes.Buffer
	if err := h.sudo(ctx, nil, &content, "sh", "-c", readCopy); err != nil {
		return nil, nil, err
	}
	copied, file, err := parseCopy(content.Bytes())
	if err == nil && copied == nil {
		err = errors.New("this head was not made by 'up' on a cloud or by a catalog module, or that has not got far enough yet")
	}
	return copied, file, err
}

func dialWithOwnKey(ctx context.Context, server login.Server, keyFile string) (*headConnection, personalKey, error) {
	keys, done := ownKeys(ctx)
	defer done()
	if keyFile != "" {
		path, err := filepath.Abs(keyFile)
		key, readErr := readKey(path)
		if err := errors.Join(err, readErr); err != nil {
			return nil, personalKey{}, fmt.Errorf("read the private key %s: %w; one with a passphrase must be in your ssh-agent instead", keyFile, err)
		}
		keys = []ownKey{{key.Signer, personalKey{key.Public(), path}}}
	}
	if len(keys) == 0 {
		return nil, personalKey{}, errors.New("there is no SSH key in ~/.ssh or in an ssh-agent; name yours with -i")
	}
	offered := 0
	client, _, err := server.Dial(ctx, spec.AdminUser, ssh.RetryableAuthMethod(ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		offered++
		return []ssh.Signer{keys[offered-1].Signer}, nil
	}), len(keys)))
	switch {
	case errors.Is(err, login.ErrNoAnswer):
		return nil, personalKey{}, fmt.Errorf("%w; ask an admin to add this machine's public address to network.allowed_ips", err)
	case errors.Is(err, login.ErrRefused):
		return nil, personalKey{}, fmt.Errorf("%w; ask an admin to list your key under admins, or name that key with -i", err)
	case err != nil:
		return nil, personalKey{}, fmt.Errorf("%s: %w", server.Address, err)
	}
	return newHeadConnection(client, server, ""), keys[offered-1].personalKey, nil
}
