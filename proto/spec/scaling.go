package spec

import (
	"slices"
	"strings"
	"time"

	"hpcagent/proto/hpcv1"
)

// Autoscaler says where the process runs that makes and deletes elastic nodes.
type Autoscaler struct {
	OnHead      *bool            `json:"on_head" help:"false keeps cloud credentials off the cluster; run 'hpcagent autoscale' elsewhere. Default: true."`
	Credentials CredentialSource `json:"credentials" jsonschema:"enum=file,enum=vault,enum=instance" help:"Where the head gets the cloud's: a file that 'up' brings (default), Vault, or its machine's identity."`
	VaultPath   string           `json:"vault_path" help:"The entry in vault.mount whose fields are the cloud's environment variables."`
}

// CredentialSource is where the head gets the cloud's credentials.
type CredentialSource string

// The sources.
const (
	CredentialsInFile     CredentialSource = "file"
	CredentialsInVault    CredentialSource = "vault"
	CredentialsOfInstance CredentialSource = "instance"
)

// Scales reports whether some of the pool's nodes are elastic.
func (p *Pool) Scales() bool { return p.Max != nil }

// Fixed is how many of the pool's nodes always have a machine. They are its first.
func (p *Pool) Fixed() int {
	if p.Scales() {
		return *p.Min
	}
	return *p.Count
}

// Scaling is nil for a pool that does not scale.
func (p *Pool) Scaling() *hpcv1.Scaling {
	if !p.Scales() {
		return nil
	}
	return &hpcv1.Scaling{Min: uint32(*p.Min), IdleTime: p.IdleTime.Proto(), BootTimeout: p.BootTimeout.Proto()}
}

// Scales reports whether any pool does.
func (c *Cluster) Scales() bool {
	return slices.ContainsFunc(c.Pools, func(pool Pool) bool { return pool.Scales() })
}

// ScalesFromHead reports whether the head runs the autoscaler.
func (c *Cluster) ScalesFromHead() bool { return c.Scales() && *c.Autoscaler.OnHead }

// IsElastic reports whether a name is that of a node which has a machine only on demand.
func (c *Cluster) IsElastic(name string) bool {
	of, index := SplitNodeName(name)
	pool := c.Pool(of)
	return pool != nil && index > pool.Fixed() && index <= *pool.Count && name == NodeName(of, index)
}

// ElasticNodes names them all.
func (c *Cluster) ElasticNodes() (names []string) {
	for _, pool := range c.Pools {
		for index := pool.Fixed() + 1; index <= *pool.Count; index++ {
			names = append(names, NodeName(pool.Name, index))
		}
	}
	return names
}

// ReshapedElastic names the elastic nodes that must have no job while next takes effect, whether or not they have a machine now.
func (c *Cluster) ReshapedElastic(next *Cluster) (names []string) {
	for _, pool := range c.Pools {
		if c.Reshapes(next, pool.Name) {
			names = append(names, (&Cluster{Pools: []Pool{pool}}).ElasticNodes()...)
		}
	}
	return names
}

func (c *Cluster) fillScaling(pool *Pool) {
	if !pool.Scales() {
		return
	}
	pool.Count = pool.Max
	setIfZero(&pool.Min, new(0))
	setIfZero(&pool.IdleTime, Duration(10*time.Minute))
	setIfZero(&pool.BootTimeout, Duration(20*time.Minute))
	if size, _ := LocalSize(pool.Flavor); c.Provider.Type == ProviderLocal {
		const kernelsShare = 192
		setIfZero(&pool.CPUs, &size.CPUs)
		setIfZero(&pool.MemoryMiB, new(size.MemoryMiB*15/16-kernelsShare))
	}
}

func (c *Cluster) checkScaling(r *report, field string, pool *Pool) {
	if pool.Price != nil && *pool.Price < 0 {
		r.add(field+"price", "cannot be below 0")
	}
	if !pool.Scales() {
		for _, key := range []string{"min", "idle_time", "boot_timeout", "spot"} {
			if r.written(field + key) {
				r.add(field+key, "is for a pool that scales; give it 'max' in place of 'count'")
			}
		}
		return
	}
	switch {
	case r.written(field + "count"):
		r.add(field+"count", "a pool has either count, or min and max")
	case pool.Role != RoleCompute || !c.HasSlurm():
		r.add(field+"max", "only a pool that runs Slurm's jobs can scale")
	case *pool.Min < 0 || *pool.Max <= *pool.Min:
		r.add(field+"max", "must be above min, and that at least 0; for a pool of one size, write count")
	case time.Duration(pool.BootTimeout) > 12*time.Hour:
		r.add(field+"boot_timeout", "can be at most 12h")
	case c.OnCloud():
		const why = "Slurm must know what a node of this flavor has before there is one"
		require(r, field+"cpus", pool.CPUs != nil, why)
		require(r, field+"memory_mib", pool.MemoryMiB != nil, why+"; leave a tenth for the system")
	}
}

var powerSettings = lazily(`(?i)^((Resume|Suspend)(Fail)?Program|Suspend(Time|ExcNodes|ExcParts)|PrologSlurmctld)$`)

func (c *Cluster) checkAutoscaler(r *report) {
	wanted := &c.Autoscaler
	checkChoice(r, "autoscaler.credentials", wanted.Credentials, string(CredentialsInFile), string(CredentialsInVault), string(CredentialsOfInstance))
	switch inVault := wanted.Credentials == CredentialsInVault; {
	case r.faulty["provider.type"]:
	case !*wanted.OnHead && r.written("autoscaler.credentials"):
		r.add("autoscaler.credentials", "has no effect unless the autoscaler is on the head")
	case wanted.Credentials == CredentialsOfInstance && !slices.Contains(withIdentities, c.Provider.Type):
		r.add("autoscaler.credentials", "machines of provider %s have no identity; use file or vault", c.Provider.Type)
	case wanted.Credentials == CredentialsOfInstance && c.Provider.Type != ProviderTerraform && !c.Head.Settings.HasIdentity():
		r.add("autoscaler.credentials", "the head has no identity; give it one under provider.machines")
	case inVault && (c.Vault == nil || !c.Vault.OnHead):
		r.add("autoscaler.credentials", "needs a head that reaches Vault; set vault.on_head")
	case inVault:
		require(r, "autoscaler.vault_path", wanted.VaultPath != "", "name the entry with the cloud's credentials")
		checkVaultPath(r, "autoscaler.vault_path", wanted.VaultPath)
		if strings.HasPrefix(wanted.VaultPath+"/", c.Vault.Path+"/") {
			r.add("autoscaler.vault_path", "must not be at or below the consumer's entry")
		}
	case wanted.VaultPath != "":
		r.add("autoscaler.vault_path", "has no effect without 'credentials: vault'")
	}
	for name := range c.Slurm.Settings {
		if c.Scales() && powerSettings().MatchString(name) {
			r.add("slurm.settings."+name, "is hpcagent's to set while a pool scales")
		}
	}
}
