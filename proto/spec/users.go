package spec

import (
	"fmt"
	"slices"
)

// User is an ordinary account.
type User struct {
	Name    string   `json:"name" jsonschema:"required" help:"The login name."`
	Keys    []string `json:"keys" help:"Public SSH keys, each the line in a .pub file."`
	Groups  []string `json:"groups" help:"Further groups. The first is the user's account in Slurm's accounting."`
	Sudo    bool     `json:"sudo" help:"Makes the user root on every machine. Default: false."`
	ID      *int     `json:"id" jsonschema:"minimum=1000" help:"For files that exist elsewhere. Default: the next from 20001."`
	QuotaGB *int     `json:"quota_gb" jsonschema:"minimum=0" help:"In place of storage.quota_gb. 0 is no limit."`
}

// Group is a group of users.
type Group struct {
	Name string `json:"name" jsonschema:"required" help:"The group's name."`
	Sudo bool   `json:"sudo" help:"Gives all its users sudo. Default: false."`
	ID   *int   `json:"id" jsonschema:"minimum=1000" help:"For files that exist elsewhere. Default: the next from 20001."`
}

// FirstOrdinaryID is the lowest that is not the system's.
const FirstOrdinaryID = 1000

var reservedUsers = []string{
	AdminUser, "root", "slurm", "munge", "nobody", "nogroup", "daemon", "bin", "sys", "sync", "games", "man",
	"lp", "mail", "news", "uucp", "proxy", "backup", "list", "irc", "www-data", "sshd", "sudo", "wheel",
	"adm", "disk", "shadow", "staff", "users", "operator", "mysql", "openldap", "sssd",
}

// OrdinaryID reports whether a person can have an id.
func OrdinaryID(id int) bool { return id >= FirstOrdinaryID && id != 65534 && id != 65535 }

// ValidUserName reports whether a name is safe in files, paths and commands.
func ValidUserName(name string) bool { return userPattern().MatchString(name) }

// accountNames is shared by users and groups, as each user has a group of their name and id.
type accountNames struct {
	kinds  map[string]string
	owners map[int]string
}

func (a accountNames) check(r *report, field, kind, name string, id *int) {
	switch {
	case name == "":
		r.add(field+"name", "is missing")
	case !ValidUserName(name):
		r.add(field+"name", "%+q cannot be used; write up to 32 lower-case letters, digits and _.-, starting with a letter", shorten(name))
	case slices.Contains(reservedUsers, name):
		r.add(field+"name", "%q is a system account or group; choose another name", name)
	case a.kinds[name] != "":
		r.add(field+"name", "there is already a %s called %q", a.kinds[name], name)
	default:
		a.kinds[name] = kind
	}
	switch {
	case id == nil:
	case !OrdinaryID(*id):
		r.add(field+"id", "%d is the system's; use one from %d up", *id, FirstOrdinaryID)
	case a.owners[*id] != "":
		r.add(field+"id", "%d is already that of %s", *id, a.owners[*id])
	default:
		a.owners[*id] = name
	}
}

func (c *Cluster) checkUsers(r *report) {
	if !withinLimit(r, "users", len(c.Users), MaxUsers) || !withinLimit(r, "groups", len(c.Groups), MaxEntries) {
		return
	}
	names := accountNames{map[string]string{}, map[int]string{}}
	for i, group := range c.Groups {
		names.check(r, fmt.Sprintf("groups[%d].", i), "group", group.Name, group.ID)
	}
	for i, user := range c.Users {
		field := fmt.Sprintf("users[%d].", i)
		names.check(r, field, "user", user.Name, user.ID)
		for at := range user.Keys {
			checkKey(r, fmt.Sprintf("%skeys[%d]", field, at), &user.Keys[at])
		}
		for at, group := range user.Groups {
			if names.kinds[group] != "group" {
				reportUnknownGroup(r, fmt.Sprintf("%sgroups[%d]", field, at), group)
			}
		}
		c.checkQuota(r, field+"quota_gb", user.QuotaGB)
	}
}

func reportUnknownGroup(r *report, field, name string) {
	r.add(field, "there is no group %+q under groups", shorten(name))
}
