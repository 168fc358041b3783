package spec

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"hpcagent/proto/login"
)

// What the audit log calls those who are not in the file.
const (
	ManagementActor = "management"
	VaultActor      = "vault"
)

const longestAdminName = 64

var adminPattern = lazily(`^[\p{L}\p{N}][\p{L}\p{N}_.@ -]*$`)

// AdminKeys lists the admins' public keys.
func (c *Cluster) AdminKeys() []string {
	var keys []string
	for _, admin := range c.Admins {
		keys = append(keys, admin.Key)
	}
	return keys
}

func (c *Cluster) checkAdmins(r *report) {
	if !withinLimit(r, "admins", len(c.Admins), MaxAdmins) {
		return
	}
	owners := map[string]string{}
	for i := range c.Admins {
		admin, field := &c.Admins[i], fmt.Sprintf("admins[%d].", i)
		require(r, field+"name", admin.Name != "", "the audit log needs one")
		if len(admin.Name) > longestAdminName || !adminPattern().MatchString(admin.Name) || slices.Contains([]string{ManagementActor, VaultActor}, admin.Name) {
			r.add(field+"name", "%+q cannot be used; write up to %d letters, digits, spaces and _.@-, but not %s or %s",
				shorten(admin.Name), longestAdminName, ManagementActor, VaultActor)
		}
		if checkKey(r, field+"key", &admin.Key); owners[admin.Key] != "" {
			r.add(field+"key", "is already the key of %s", owners[admin.Key])
		}
		owners[admin.Key] = admin.Name
	}
}

// checkKey leaves the key alone, without its comment.
func checkKey(r *report, field string, line *string) {
	key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(*line))
	_, isCertificate := key.(*ssh.Certificate)
	switch {
	case strings.Contains(*line, "PRIVATE KEY"):
		r.add(field, "is a private key; give the line in its .pub file")
	case err != nil || isCertificate:
		r.add(field, "expected the whole line in a .pub file, such as 'ssh-ed25519 AAAA...'")
	case len(options) > 0 || len(rest) > 0:
		r.add(field, "expected one key with no options; a second key is an entry of its own")
	default:
		*line = login.KeyLine(key)
	}
}
