package spec

import (
	"fmt"
	"slices"
)

// Script is one of the admin's own.
type Script struct {
	Name    string   `json:"name" jsonschema:"required" help:"What status and the log's file call it."`
	Run     string   `json:"run" jsonschema:"required" help:"The script. Without a #! line it is for bash, and stops at the first command that fails."`
	Timeout Duration `json:"timeout" help:"Such as 30s or 1h. Default: 10m."`
	Only    Only     `json:"only" help:"Where it runs. Default: on all machines."`
}

// To apt, a name that ends in a hyphen asks for a removal.
var packagePattern = lazily(`^[A-Za-z0-9][\w+.:=~-]{0,200}[A-Za-z0-9+]$|^[A-Za-z]$`)

// PackagesOf takes what PoolOf gives.
func (c *Cluster) PackagesOf(pool *Pool) []string { return slices.Concat(c.Packages, pool.Packages) }

func (c *Cluster) checkSoftware(r *report) {
	checkPackages(r, "packages", c.Packages)
	checkPackages(r, "head.packages", c.Head.Packages)
	for i, pool := range c.Pools {
		checkPackages(r, fmt.Sprintf("pools[%d].packages", i), pool.Packages)
	}
	if !withinLimit(r, "scripts", len(c.Scripts), MaxEntries) {
		return
	}
	seen := map[string]bool{}
	for i, script := range c.Scripts {
		field := fmt.Sprintf("scripts[%d].", i)
		require(r, field+"name", script.Name != "", "status needs one")
		checkLabel(r, field+"name", script.Name)
		if seen[script.Name] {
			r.add(field+"name", "there is already a script called %q", script.Name)
		}
		seen[script.Name] = true
		require(r, field+"run", script.Run != "", "write the script after 'run: |'")
		c.checkOnly(r, field+"only", script.Only)
	}
}

func checkPackages(r *report, field string, names []string) {
	withinLimit(r, field, len(names), MaxEntries)
	for i, name := range names {
		checkPattern(r, fmt.Sprintf("%s[%d]", field, i), name, packagePattern(), "the name of one package")
	}
}
