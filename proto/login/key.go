// Package login is how people and programs get into the head: SSH keys, and connections that check its host key.
package login

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Key is an SSH key pair. It prints without its private half.
type Key struct {
	ssh.Signer
	// Private is the text of an OpenSSH key file.
	Private string
}

// NewKey returns the Ed25519 key with that seed.
func NewKey(seed []byte) Key {
	key := ed25519.NewKeyFromSeed(seed)
	// These fail only for other kinds of key.
	block, _ := ssh.MarshalPrivateKey(key, "")
	signer, _ := ssh.NewSignerFromKey(key)
	return Key{signer, string(pem.EncodeToMemory(block))}
}

// ParseKey reads a private key that has no passphrase.
func ParseKey(private string) (Key, error) {
	// A shell drops the last newline on the way into Vault, and OpenSSH insists on it.
	private = strings.TrimSpace(strings.ReplaceAll(private, "\r\n", "\n")) + "\n"
	signer, err := ssh.ParsePrivateKey([]byte(private))
	return Key{signer, private}, err
}

// Public is the key's line in authorized_keys.
func (k Key) Public() string { return KeyLine(k.PublicKey()) }

// Format keeps the private half out of logs, whatever the verb.
func (k Key) Format(out fmt.State, _ rune) { _, _ = fmt.Fprint(out, "private key") }

// KeyLine is a public key as authorized_keys and known_hosts hold it, with no options and no comment.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Fingerprint names the key in a line as sshd's log does. It is empty if the line holds none.
func Fingerprint(line string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return ""
	}
	return ssh.FingerprintSHA256(key)
}
