package provision

import (
	"context"
	"errors"
	"time"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
)

const (
	credentialsFolder = "credentials"

	password = hpcv1.CredentialKind_CREDENTIAL_KIND_PASSWORD
	sshKey   = hpcv1.CredentialKind_CREDENTIAL_KIND_SSH_KEY
)

// Keyring holds the password and the management key. Package headd/credentials says what its methods do.
type Keyring interface {
	CheckFree(context.Context) error
	ManagementKey(context.Context) (*login.Key, error)
	Create(ctx context.Context, kind hpcv1.CredentialKind, secret string) error
	Settle(context.Context, hpcv1.CredentialKind, login.Head) error
	Rotate(context.Context, hpcv1.CredentialKind, login.Head) error
	Place(hpcv1.CredentialKind) string
	ReadRecord(context.Context) ([]byte, error)
	WriteRecord(context.Context, []byte) error
	Delete(context.Context) error
	Close()
}

func (c *Cluster) openKeyring() (err error) {
	if c.keyring == nil {
		c.keyring, err = c.workspace.OpenKeyring(c.File, c.path(credentialsFolder))
	}
	return err
}

func (c *Cluster) storedManagementKey(ctx context.Context) (*login.Key, error) {
	if err := c.openKeyring(); err != nil {
		return nil, err
	}
	return c.keyring.ManagementKey(ctx)
}

// followRotation updates the key file that OpenSSH reads, if the keyring has a newer key and the head takes it.
func (c *Cluster) followRotation(ctx context.Context) {
	if c.state.Personal != nil {
		return
	}
	// A Vault that is out of reach must not keep an admin out.
	briefly, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	stored, _ := c.storedManagementKey(briefly)
	if cached, err := readKey(c.path(managementKeyFile)); stored != nil && (err != nil || cached.Public() != stored.Public()) {
		if head, err := c.dialHead(ctx); err == nil {
			head.close()
		}
	}
}

// cacheManagementKey is for when the head is known to take the stored key.
func (c *Cluster) cacheManagementKey(ctx context.Context) error {
	stored, err := c.storedManagementKey(ctx)
	if stored == nil || c.state.Personal != nil {
		return err
	}
	return c.writeIfChanged(managementKeyFile, stored.Private)
}

// settleCredentials gives the head what is in the keyring.
func (c *Cluster) settleCredentials(ctx context.Context, head *headConnection) error {
	if err := c.openKeyring(); err != nil {
		return err
	}
	return head.withAdmin(ctx, func(admin login.Head) error {
		// Files are this admin's alone, and another may have rotated since. So they only fill a gap.
		if onHead, err := admin.Admin.GetCredentials(ctx, &hpcv1.GetCredentialsRequest{}); err != nil ||
			c.File.Vault == nil && onHead.GetCredentials().GetPasswordHash() != "" {
			return err
		}
		if err := errors.Join(c.keyring.Settle(ctx, password, admin), c.keyring.Settle(ctx, sshKey, admin)); err != nil {
			return err
		}
		return c.cacheManagementKey(ctx)
	})
}

// Rotate replaces a credential, and returns where the new one can be read.
func (c *Cluster) Rotate(ctx context.Context, kind hpcv1.CredentialKind) (place string, err error) {
	if err := c.openKeyring(); err != nil {
		return "", err
	}
	err = c.withHead(ctx, func(head *headConnection) error {
		return head.withAdmin(ctx, func(admin login.Head) error { return c.keyring.Rotate(ctx, kind, admin) })
	})
	if err == nil && kind == sshKey {
		err = c.cacheManagementKey(ctx)
	}
	return c.keyring.Place(kind), err
}

// PasswordPlace says where the first user's password can be read. It is empty for an admin who has no copy.
func (c *Cluster) PasswordPlace() string {
	if c.openKeyring() != nil || c.File.Vault == nil && !c.has(credentialsFolder) {
		return ""
	}
	return c.keyring.Place(password)
}

// Audit returns the head's audit log.
func (c *Cluster) Audit(ctx context.Context) (response *hpcv1.ReadAuditResponse, err error) {
	err = c.withHead(ctx, func(head *headConnection) error {
		return head.withAdmin(ctx, func(admin login.Head) error {
			response, err = admin.Admin.ReadAudit(ctx, &hpcv1.ReadAuditRequest{})
			return err
		})
	})
	return response, err
}
