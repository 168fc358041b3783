package spec

import (
	"net/netip"
	"slices"
	"time"
)

// DefaultName is the name of a cluster whose file gives none.
const DefaultName = "hpc"

const (
	defaultCount     = 2
	defaultDataGB    = 100
	defaultOVHFlavor = "b3-8"
	// Room that is not used costs nothing, and running out of it stops a join.
	defaultRoom = 100
)

func (c *Cluster) fillDefaults() {
	setIfZero(&c.Name, DefaultName)
	setIfZero(&c.Autoscaler.OnHead, new(c.OnCloud()))
	setIfZero(&c.Autoscaler.Credentials, CredentialsInFile)
	setIfZero(&c.Scheduler, SchedulerSlurm)
	setIfZero(&c.Head.Count, new(1))
	setIfZero(&c.Head.UserLogins, new(true))
	if slices.ContainsFunc(c.Storage.Managed, ManagedShare.HoldsHomes) {
		setIfZero(&c.Storage.Home.Source, HomeManaged)
	}
	setIfZero(&c.Storage.Home.Source, HomeFromHead)
	c.Head.Settings = c.Provider.settingsFor(&Pool{Role: RoleHead})
	if c.Provider.Type == ProviderLocal {
		setIfZero(&c.Image, "debian-13")
		setIfZero(&c.Provider.Egress, new(true))
	}
	if c.Provider.Type == ProviderOVH {
		setIfZero(&c.Image, "Debian 13")
		setIfZero(&c.Provider.Gateway, "s")
		setIfZero(&c.Head.Flavor, defaultOVHFlavor)
	}
	if c.Vault != nil {
		c.Vault.fillDefaults(c.Name)
	}
	count := defaultCount
	if c.Provisioned() {
		setIfZero(&c.Network.CIDR, netip.MustParsePrefix("192.168.100.0/24"))
		setIfZero(&c.Storage.DataGB, new(defaultDataGB))
		c.fillSubnets()
	} else {
		count = max(1, min(defaultRoom, c.spanOf(RoleCompute).count/max(1, len(c.Pools))))
	}
	if len(c.Pools) == 0 {
		c.Pools = []Pool{{}}
	}
	for i := range c.Pools {
		c.fillPool(&c.Pools[i], count)
	}
	setIfZero(&c.Slurm.SSHNeedsJob, new(c.HasLoginNodes() && c.HasSlurm()))
	for i := range c.Scripts {
		setIfZero(&c.Scripts[i].Timeout, Duration(10*time.Minute))
	}
	if c.Accounting.External {
		setIfZero(&c.Accounting.Port, 3306)
		setIfZero(&c.Accounting.User, "slurm")
		setIfZero(&c.Accounting.Database, AccountingDatabase)
	}
	if c.LDAP != nil && c.LDAP.OnHead {
		c.LDAP.Base = "dc=" + c.Name
	}
	if len(c.Users) == 0 {
		c.Users = []User{{Name: "hpcuser"}}
	}
}

func (c *Cluster) fillPool(pool *Pool, count int) {
	setIfZero(&pool.Role, RoleCompute)
	setIfZero(&pool.Name, string(pool.Role))
	if c.Provisioned() && pool.Role != RoleCompute {
		count = 1
	}
	c.fillScaling(pool)
	setIfZero(&pool.Count, new(count))
	setIfZero(&pool.Image, c.Image)
	if pool.Settings = c.Provider.settingsFor(pool); pool.Role == RoleStorage {
		setIfZero(&pool.DataGB, new(defaultDataGB))
	}
	if c.Provider.Type == ProviderOVH {
		setIfZero(&pool.Flavor, defaultOVHFlavor)
	}
}

func setIfZero[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}
