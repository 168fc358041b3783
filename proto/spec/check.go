package spec

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Limits of a cluster file.
const (
	MaxNodes = 20000
	MaxPools = 100
	MaxUsers = 10000
	// Of any other list.
	MaxEntries = 1000
	// These two go into the head's user-data, which is small.
	MaxAdmins     = 32
	MaxAllowedIPs = 100
)

// AdminUser is the management account on machines that hpcagent makes.
const AdminUser = "hpcadmin"

// Names go into slurm.conf, /etc/hosts, paths and commands, so they hold nothing that any of those reads as syntax.
var (
	labelPattern  = lazily(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)
	userPattern   = lazily(`^[a-z_][a-z0-9_.-]{0,31}$`)
	serverPattern = lazily(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	pathPattern   = lazily(`^/[A-Za-z0-9_./@+-]*$`)
)

// ValidName reports whether name can be a cluster's.
func ValidName(name string) bool { return labelPattern().MatchString(name) }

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
	c.checkHead(r)
	c.checkMachines(r)
	c.checkStorage(r)
	c.checkHeadCount(r)
	c.checkUsers(r)
	c.checkLDAP(r)
	c.checkSoftware(r)
	c.checkAccounting(r)
	c.checkAdmins(r)
	c.checkVault(r)
	c.checkSlurm(r)
	c.checkAutoscaler(r)
	c.checkSchedule(r)
}

func (c *Cluster) checkHead(r *report) {
	checkPositive(r, "head.disk_gb", c.Head.DiskGB)
	checkChoice(r, "head.arch", c.Head.Arch, arches...)
	if !*c.Head.UserLogins && !c.HasLoginNodes() {
		r.add("head.user_logins", "would leave users nowhere to log in; add a pool with 'role: login'")
	}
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
	}
}

func checkPositive(r *report, field string, number *int) {
	if number != nil && *number < 1 {
		r.add(field, "is %d; it must be at least 1", *number)
	}
}

// lazily puts off compiling, which every start of the program would otherwise pay for.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func checkPattern(r *report, field, text string, pattern *regexp.Regexp, expected string) {
	if text == "" {
		r.add(field, "is missing; give %s", expected)
	} else if !pattern.MatchString(text) {
		r.add(field, "expected %s, not %+q", expected, shorten(text))
	}
}

func checkChoice[Word ~string](r *report, field string, word Word, known ...string) {
	if word != "" && !slices.Contains(known, string(word)) {
		r.add(field, "%+q is not known; %s", shorten(string(word)), suggest(string(word), known))
	}
}

// withinLimit keeps the checks of a list's entries from running on more than they were made for.
func withinLimit(r *report, field string, count, limit int) bool {
	if count > limit {
		r.add(field, "there are %d; the limit is %d", count, limit)
	}
	return count <= limit
}
