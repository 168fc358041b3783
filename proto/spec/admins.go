package spec

import (
	"fmt"
	"regexp"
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

var adminPattern = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_.@ -]*$`)

// AdminKeys lists the admins' public keys.
func (c *Cluster) AdminKeys() []string {
	var keys []string
	for _, admin := range c.Admins {
		keys = append(keys, admin.Key)
	}
	return keys
}

func (c *Cluster) checkAdmins(r *report) {
	if len(c.Admins) > MaxAdmins {
		r.add("admins", "there are %d; the limit is %d", len(c.Admins), MaxAdmins)
		return
	}
	owners := map[string]string{}
	for i := range c.Admins {
		admin, field := &c.Admins[i], fmt.Sprintf("admins[%d].", i)
		require(r, field+"name", admin.Name != "", "the audit log needs one")
		if len(admin.Name) > longestAdminName || !adminPattern.MatchString(admin.Name) || slices.Contains([]string{ManagementActor, VaultActor}, admin.Name) {
			r.add(field+"name", "%+q cannot be used; write up to %d letters, digits, spaces and _.@-, but not %s or %s",
				shorten(admin.Name), longestAdminName, ManagementActor, VaultActor)
		}
		key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(admin.Key))
		_, isCertificate := key.(*ssh.Certificate)
		switch {
		case strings.Contains(admin.Key, "PRIVATE KEY"):
			r.add(field+"key", "is a private key; give the line in its .pub file")
		case err != nil || isCertificate:
			r.add(field+"key", "expected the whole line in a .pub file, such as 'ssh-ed25519 AAAA...'")
		case len(options) > 0 || len(rest) > 0:
			r.add(field+"key", "expected one key with no options; for a second key, list the admin again")
		case owners[login.KeyLine(key)] != "":
			r.add(field+"key", "is already the key of %s", owners[login.KeyLine(key)])
		default:
			admin.Key, owners[login.KeyLine(key)] = login.KeyLine(key), admin.Name
		}
	}
}
