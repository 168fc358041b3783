package spec

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Limits of a cluster file.
const (
	MaxNodes = 20000
	MaxPools = 100
	MaxUsers = 10000
	// These two go into the head's user-data, which is small.
	MaxAdmins     = 32
	MaxAllowedIPs = 100
)

// AdminUser is the management account on machines that hpcagent makes.
const AdminUser = "hpcadmin"

// Names go into slurm.conf, /etc/hosts, paths and commands, so they hold nothing that any of those reads as syntax.
var (
	labelPattern  = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)
	userPattern   = regexp.MustCompile(`^[a-z_][a-z0-9_.-]{0,31}$`)
	serverPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	exportPattern = regexp.MustCompile(`^/[A-Za-z0-9_./@+-]*$`)
)

var (
	// Slurm reads these as keywords.
	reservedPools = []string{"all", "default"}
	reservedUsers = []string{
		AdminUser, "root", "slurm", "munge", "nobody", "nogroup", "daemon", "bin", "sys", "sync", "games", "man",
		"lp", "mail", "news", "uucp", "proxy", "backup", "list", "irc", "www-data", "sshd", "sudo", "wheel",
		"adm", "disk", "shadow", "staff", "users", "operator",
	}
)

// ValidName reports whether name can be a cluster's.
func ValidName(name string) bool { return labelPattern.MatchString(name) }

func (c *Cluster) check(r *report) {
	switch {
	case !r.written("version"):
		r.add("version", "is missing; add 'version: %d'", Version)
	case c.Version != Version:
		r.add("version", "is %d, but this hpcagent reads version %d", c.Version, Version)
	}
	checkLabel(r, "name", c.Name)
	c.checkProvider(r)
	c.checkNetwork(r)
	c.checkPools(r)
	checkPositive(r, "head.disk_gb", c.Head.DiskGB)
	checkPositive(r, "storage.data_gb", c.Storage.DataGB)
	c.checkHome(r)
	c.checkUsers(r)
	c.checkAdmins(r)
	c.checkVault(r)
	c.checkSlurm(r)
	c.checkSchedule(r)
}

func checkLabel(r *report, field, name string) {
	if !ValidName(name) {
		r.add(field, "%+q cannot be used; write up to 32 lower-case letters, digits and inner hyphens, starting with a letter",
			shorten(name))
	}
}

func checkURL(r *report, field, text string, schemes ...string) {
	if text == "" {
		return
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Host == "" || !slices.Contains(schemes, parsed.Scheme):
		r.add(field, "expected a URL that starts with %s://", strings.Join(schemes, ":// or "))
	case parsed.User != nil:
		r.add(field, "must not hold a password, as every user of the cluster could read it")
	}
}

func (c *Cluster) checkNetwork(r *report) {
	cidr := c.Network.CIDR
	switch {
	case !cidr.IsValid():
	case !cidr.Addr().IsGlobalUnicast() || cidr.Bits() < 8:
		r.add("network.cidr", "%s cannot be a cluster's network; use a private one such as 192.168.100.0/24", cidr)
	case c.room() < 1:
		r.add("network.cidr", "%s has no room for a node%s", cidr, c.addressingNote())
	}
}

func (c *Cluster) addressingNote() string {
	if c.Provisioned() {
		return fmt.Sprintf(" (nodes start at host %d)", firstNodeHost)
	}
	return ""
}

func (c *Cluster) checkPools(r *report) {
	if len(c.Pools) > MaxPools {
		r.add("pools", "there are %d; the limit is %d", len(c.Pools), MaxPools)
		return
	}
	total := 0
	for i, pool := range c.Pools {
		field := fmt.Sprintf("pools[%d].", i)
		checkLabel(r, field+"name", pool.Name)
		if slices.Contains(reservedPools, pool.Name) {
			r.add(field+"name", "%q is a keyword in slurm.conf; choose another name", pool.Name)
		}
		if c.Pool(pool.Name) != &c.Pools[i] {
			r.add(field+"name", "there is already a pool called %q", shorten(pool.Name))
		}
		checkPositive(r, field+"count", pool.Count)
		checkPositive(r, field+"cpus", pool.CPUs)
		checkPositive(r, field+"disk_gb", pool.DiskGB)
		checkPositive(r, field+"memory_mib", pool.MemoryMiB)

		before := total
		total += max(0, *pool.Count)
		switch room := c.room(); {
		case before > room || total <= room || r.faulty["network.cidr"]:
		case room == MaxNodes:
			r.add(field+"count", "this makes %d nodes; the limit is %d", total, MaxNodes)
		default:
			r.add(field+"count", "this makes %d nodes, but %s has room for %d%s; use a larger network.cidr",
				total, c.Network.CIDR, room, c.addressingNote())
		}
	}
}

func checkPositive(r *report, field string, number *int) {
	if number != nil && *number < 1 {
		r.add(field, "is %d; it must be at least 1", *number)
	}
}

func (c *Cluster) checkHome(r *report) {
	home := &c.Storage.Home
	if home.Source != HomeExternal {
		return
	}
	if !serverPattern.MatchString(home.Server) {
		r.add("storage.home.server", "expected a host name or IPv4 address, not %+q", shorten(home.Server))
	}
	if !exportPattern.MatchString(home.Path) {
		r.add("storage.home.path", "expected an absolute path of letters, digits and _./@+-, not %+q", shorten(home.Path))
	}
	home.Path = path.Clean(home.Path)
}

func (c *Cluster) checkUsers(r *report) {
	if len(c.Users) > MaxUsers {
		r.add("users", "there are %d; the limit is %d", len(c.Users), MaxUsers)
		return
	}
	seen := map[string]bool{}
	for i, user := range c.Users {
		field := fmt.Sprintf("users[%d].name", i)
		switch {
		case user.Name == "":
			r.add(field, "is missing")
		case !userPattern.MatchString(user.Name):
			r.add(field, "%+q cannot be used; write up to 32 lower-case letters, digits and _.-, starting with a letter",
				shorten(user.Name))
		case slices.Contains(reservedUsers, user.Name):
			r.add(field, "%q is a system account or group; choose another name", user.Name)
		case seen[user.Name]:
			r.add(field, "there is already a user called %q", user.Name)
		}
		seen[user.Name] = true
	}
}
