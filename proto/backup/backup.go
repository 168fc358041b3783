// Package backup is the format of a head's backup: JSON, compressed with gzip and encrypted with age.
package backup

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
)

const (
	version = 1
	// MaxSize is of a backup once it is unpacked.
	MaxSize = 1 << 30

	// LeavesOut is said with each backup.
	LeavesOut = "It leaves out the homes and the shares."
)

// Backup is all that a new head needs to take over.
type Backup struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// File is the cluster file, and HeadPrefix the address at which nodes look for the head.
	File       []byte `json:"file"`
	HeadPrefix string `json:"head_prefix"`
	// OtherHeads are the addresses of the heads after the first.
	OtherHeads []string `json:"other_heads,omitempty"`
	// Files are by their paths on the head.
	Files map[string][]byte `json:"files"`
}

// Plain is the backup without encryption, for a stream that SSH protects.
func (b *Backup) Plain() ([]byte, error) {
	b.Version = version
	var plain bytes.Buffer
	compressed := gzip.NewWriter(&plain)
	err := errors.Join(json.NewEncoder(compressed).Encode(b), compressed.Close())
	return plain.Bytes(), err
}

// ReadPlain undoes Plain.
func ReadPlain(plain io.Reader) (*Backup, error) {
	var content []byte
	compressed, err := gzip.NewReader(plain)
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(compressed, MaxSize))
	}
	var read Backup
	if err != nil || json.Unmarshal(content, &read) != nil {
		return nil, errors.New("the backup is damaged, cut short or larger than 1 GiB")
	}
	if read.Version != version {
		return nil, fmt.Errorf("the backup has format %d, and this hpcagent reads format %d; install a newer one", read.Version, version)
	}
	return &read, nil
}

// ErrNoRecipient means that nothing could open the backup.
var ErrNoRecipient = errors.New("a backup needs a passphrase, or an admin with an Ed25519 or RSA key")

// Seal encrypts for the passphrase or, with none, for each of the public SSH keys.
func (b *Backup) Seal(passphrase string, keys []string) ([]byte, error) {
	var recipients []age.Recipient
	for _, key := range keys {
		if recipient, err := agessh.ParseRecipient(key); err == nil { //nolint:staticcheck // admins have no post-quantum keys; a passphrase is the choice for that
			recipients = append(recipients, recipient)
		}
	}
	if recipient, err := age.NewScryptRecipient(passphrase); err == nil {
		recipients = []age.Recipient{recipient}
	}
	if len(recipients) == 0 {
		return nil, ErrNoRecipient
	}
	plain, err := b.Plain()
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	encrypted, err := age.Encrypt(&sealed, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = encrypted.Write(plain)
	err = errors.Join(err, encrypted.Close())
	return sealed.Bytes(), err
}

// ErrLocked means that neither the passphrase nor the key opens a backup.
var ErrLocked = errors.New("that does not open the backup")

// Open decrypts with a private SSH key or, given none, with the passphrase. That also serves for a key which has one.
func Open(sealed io.Reader, passphrase string, privateKey []byte) (*Backup, error) {
	identity, err := identityOf(passphrase, privateKey)
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(sealed, identity)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrLocked
	} else if err != nil {
		return nil, fmt.Errorf("this is not a backup, or it is damaged: %w", err)
	}
	return ReadPlain(plain)
}

func identityOf(passphrase string, privateKey []byte) (age.Identity, error) {
	if privateKey == nil {
		return age.NewScryptIdentity(passphrase)
	}
	identity, err := agessh.ParseIdentity(privateKey)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return agessh.NewEncryptedSSHIdentity(locked.PublicKey, privateKey, func() ([]byte, error) { return []byte(passphrase), nil })
	}
	return identity, err
}
