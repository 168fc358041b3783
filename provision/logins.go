package provision

import (
	"context"
	"os"
	"strings"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

// Login is where users reach a login node from outside.
type Login struct {
	Name, Address string
	// Fingerprint is of its host key. It is empty until the head has been asked.
	Fingerprint string
}

// Logins lists the login nodes.
func (c *Cluster) Logins() (logins []Login) {
	known, _ := os.ReadFile(c.path(knownHostsFile))
	for _, machine := range c.state.Machines {
		if machine.Public != "" && !spec.IsHead(machine.Name) {
			_, key, _ := strings.Cut(string(known), "\n"+machine.Name+" ")
			logins = append(logins, Login{machine.Name, machine.Public, login.Fingerprint(key)})
		}
	}
	return logins
}

// DefaultMachine is where 'ssh' and 'cp' go if none is named: a head that is up, unless that would turn the first user away.
func (c *Cluster) DefaultMachine(ctx context.Context, admin bool) string {
	if logins := c.Logins(); !admin && !*c.File.Head.UserLogins && len(logins) > 0 {
		return logins[0].Name
	}
	if len(c.state.Machines) == 0 {
		return spec.HeadName
	}
	return c.openDoors(ctx)[0].name
}

func (c *Cluster) isLogin(name string) bool {
	return c.File.PoolOf(name).Role == spec.RoleLogin
}
