// Package credentials keeps the first user's password and the management key, in Vault or in private files,
// and rotates them. The head daemon runs it if it can reach them, and otherwise the admin's machine or a runner does.
package credentials

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/crypto/bcrypt"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// The kinds of credential.
const (
	Password = hpcv1.CredentialKind_CREDENTIAL_KIND_PASSWORD
	SSHKey   = hpcv1.CredentialKind_CREDENTIAL_KIND_SSH_KEY
)

// entryName is one of the things that a store holds for a cluster.
type entryName string

const (
	consumerEntry   entryName = "consumer"
	managementEntry entryName = "management"
	recordEntry     entryName = "cluster"
)

// entry has version 0 if it was never written, and no fields if it was deleted.
type entry struct {
	version int
	fields  map[string]any
}

func (e entry) text(field string) string {
	if value := e.fields[field]; value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// with keeps the fields that others have added. An empty value removes a field.
func (e entry) with(changes map[string]string) entry {
	next := entry{e.version, map[string]any{}}
	maps.Copy(next.fields, e.fields)
	for field, value := range changes {
		if next.fields[field] = value; value == "" {
			delete(next.fields, field)
		}
	}
	return next
}

var errConflict = errors.New("someone else has written it meanwhile")

type store interface {
	read(context.Context, entryName) (entry, error)
	// write returns errConflict unless the entry's version is still the newest.
	write(context.Context, entryName, entry) error
	remove(context.Context, entryName) error
	place(entryName) string
	close()
}

// Keeper holds one cluster's credentials. One goroutine may use it at a time; any number of keepers may work at once.
type Keeper struct {
	store       store
	credentials map[hpcv1.CredentialKind]credential
	record      entry
}

// Open uses the Vault that the file names, and otherwise files in folder. It does no more than check its arguments.
func Open(file *spec.Cluster, folder string, vaultLogin *hpcv1.VaultLogin) (*Keeper, error) {
	keeper, fields := &Keeper{store: fileStore{folder: folder}}, spec.DefaultVaultFields()
	if file.Vault != nil {
		var err error
		if keeper.store, err = newVaultStore(file.Vault, vaultLogin); err != nil {
			return nil, err
		}
		fields = file.Vault.Fields
	}
	keeper.credentials = map[hpcv1.CredentialKind]credential{
		Password: &password{fields: fields, user: file.Users[0].Name, cost: bcrypt.DefaultCost},
		SSHKey:   sshKey{fields},
	}
	return keeper, nil
}

// Close ends the login to Vault, if the keeper made it.
func (k *Keeper) Close() { k.store.close() }

// Place says where a credential can be read.
func (k *Keeper) Place(kind hpcv1.CredentialKind) string {
	return k.store.place(k.credentials[kind].entry())
}

// CheckFree is for a cluster that is new to the store, and must not take over or later delete what is another's.
func (k *Keeper) CheckFree(ctx context.Context) error {
	for _, name := range []entryName{consumerEntry, managementEntry} {
		found, err := k.store.read(ctx, name)
		if err != nil {
			return err
		}
		if len(found.fields) > 0 {
			return fmt.Errorf("%s already holds a secret, and was left alone; choose another path, or delete it if its cluster is gone", k.store.place(name))
		}
	}
	return nil
}

// ManagementKey returns nil if there is none yet.
func (k *Keeper) ManagementKey(ctx context.Context) (*login.Key, error) {
	found, err := k.store.read(ctx, managementEntry)
	private := found.text(k.credentials[SSHKey].field())
	if err != nil || private == "" {
		return nil, err
	}
	key, err := login.ParseKey(private)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; 'hpcagent rotate ssh-key' writes a new one", k.Place(SSHKey), err)
	}
	return &key, nil
}

// Create stores a credential of that kind unless there is one. With no secret given, it makes one.
func (k *Keeper) Create(ctx context.Context, kind hpcv1.CredentialKind, secret string) error {
	credential := k.credentials[kind]
	found, err := k.store.read(ctx, credential.entry())
	if err != nil || found.text(credential.field()) != "" {
		return err
	}
	if secret == "" {
		secret = generate(kind)
	}
	if err := k.store.write(ctx, credential.entry(), found.with(credential.asCurrent(secret))); !errors.Is(err, errConflict) {
		return err
	}
	return nil
}

// Complete adds to onHead the credentials of each kind that it has none of, and reports whether there were any.
func (k *Keeper) Complete(ctx context.Context, onHead *hpcv1.Credentials) (added bool, err error) {
	for _, credential := range k.credentials {
		found, err := k.store.read(ctx, credential.entry())
		if err != nil {
			return false, err
		}
		if secret := found.text(credential.field()); secret != "" && credential.count(onHead) == 0 {
			added = true
			if _, err := credential.admit(onHead, secret); err != nil {
				return false, fmt.Errorf("%s: %w", k.store.place(credential.entry()), err)
			}
		}
	}
	return added, nil
}

// Delete removes all versions of all entries.
func (k *Keeper) Delete(ctx context.Context) error {
	// The record goes last, as it says that the others are this cluster's.
	for _, name := range []entryName{consumerEntry, managementEntry, recordEntry} {
		if err := k.store.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func generate(kind hpcv1.CredentialKind) string {
	if kind == Password {
		return rand.Text()
	}
	return login.NewKey(trust.NewKey()).Private
}
