package credentials

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

// credential is what differs between a password and a key.
type credential interface {
	entry() entryName
	field() string
	// asCurrent gives the fields of an entry whose credential is secret.
	asCurrent(secret string) map[string]string
	// count says how many of this kind the head lets in.
	count(onHead *hpcv1.Credentials) int
	// admit makes onHead let secret in, and reports whether that was a change.
	admit(onHead *hpcv1.Credentials, secret string) (bool, error)
	// keepOnly makes onHead let no other in.
	keepOnly(onHead *hpcv1.Credentials, secret string)
	logIn(secret string) (user string, auth ssh.AuthMethod)
}

type password struct {
	fields spec.VaultFields
	user   string
	cost   int
	// The last pair that is known to match, as checking one is slow on purpose.
	secret, hash string
}

func (p *password) entry() entryName { return consumerEntry }
func (p *password) field() string    { return p.fields.Password }

func (p *password) asCurrent(secret string) map[string]string {
	return map[string]string{p.fields.Username: p.user, p.fields.Password: secret}
}

func (p *password) count(onHead *hpcv1.Credentials) int { return min(1, len(onHead.GetPasswordHash())) }

func (p *password) admit(onHead *hpcv1.Credentials, secret string) (bool, error) {
	const longest = 72
	// One that was piped into Vault ends in a newline, which nobody can type at a prompt.
	secret = strings.TrimRight(secret, "\r\n")
	if secret == "" || len(secret) > longest || strings.ContainsAny(secret, "\x00\r\n") {
		return false, errors.New("a password must be one line of at most 72 bytes")
	}
	hash := onHead.GetPasswordHash()
	if p.secret == secret && p.hash == hash {
		return false, nil
	}
	if p.hash != hash && bcrypt.CompareHashAndPassword([]byte(hash), []byte(secret)) == nil {
		p.secret, p.hash = secret, hash
		return false, nil
	}
	fresh, err := bcrypt.GenerateFromPassword([]byte(secret), p.cost)
	p.secret, p.hash, onHead.PasswordHash = secret, string(fresh), string(fresh)
	return true, err
}

func (p *password) keepOnly(*hpcv1.Credentials, string) {}

func (p *password) logIn(string) (string, ssh.AuthMethod) { return p.user, ssh.Password(p.secret) }

// sshKey's methods other than admit are given only a key that admit has read or that was just made.
type sshKey struct{ fields spec.VaultFields }

func (s sshKey) entry() entryName { return managementEntry }
func (s sshKey) field() string    { return s.fields.PrivateKey }

func (s sshKey) asCurrent(secret string) map[string]string {
	key, _ := login.ParseKey(secret)
	return map[string]string{s.fields.Username: spec.AdminUser, s.fields.PrivateKey: secret, s.fields.PublicKey: key.Public()}
}

func (s sshKey) count(onHead *hpcv1.Credentials) int { return len(onHead.GetManagementKeys()) }

func (s sshKey) admit(onHead *hpcv1.Credentials, secret string) (bool, error) {
	key, err := login.ParseKey(secret)
	if err != nil || slices.Contains(onHead.GetManagementKeys(), key.Public()) {
		return false, err
	}
	onHead.ManagementKeys = append(onHead.ManagementKeys, key.Public())
	return true, nil
}

func (s sshKey) keepOnly(onHead *hpcv1.Credentials, secret string) {
	key, _ := login.ParseKey(secret)
	onHead.ManagementKeys = []string{key.Public()}
}

func (s sshKey) logIn(secret string) (string, ssh.AuthMethod) {
	key, _ := login.ParseKey(secret)
	return spec.AdminUser, ssh.PublicKeys(key.Signer)
}
