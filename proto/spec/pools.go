package spec

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"hpcagent/proto/hpcv1"
)

// Pool is a group of like nodes.
type Pool struct {
	Name           string         `json:"name" help:"Nodes are called NAME-001, NAME-002 and so on. Default: the role."`
	Role           Role           `json:"role" jsonschema:"enum=compute,enum=login,enum=storage,enum=control-plane" help:"compute (default) runs jobs, login takes users, storage serves the homes and shares, and control-plane is for Kubernetes."`
	Count          *int           `json:"count" jsonschema:"minimum=1" help:"How many nodes. For provider none, how many may join."`
	Min            *int           `json:"min" jsonschema:"minimum=0" help:"With max, how many nodes are always there. Default: 0."`
	Max            *int           `json:"max" jsonschema:"minimum=1" help:"In place of count: the pool grows to this while jobs wait."`
	IdleTime       Duration       `json:"idle_time" help:"With max, how long a node has no job before it is deleted. Default: 10m."`
	BootTimeout    Duration       `json:"boot_timeout" help:"With max, how long a new node may take to become ready. Default: 20m."`
	Spot           bool           `json:"spot" help:"gcp, ibm, aws, terraform: whether the nodes above min are machines that the platform may take back."`
	Price          *float64       `json:"price" jsonschema:"minimum=0" help:"What one node costs in an hour, for status."`
	Flavor         string         `json:"flavor" help:"The size of each node. For local, such as 2cpu-2gb (default)."`
	Image          string         `json:"image" help:"What these nodes boot. Default: the cluster's image."`
	Arch           Arch           `json:"arch" jsonschema:"enum=amd64,enum=arm64" help:"Default: the head's, or for provider none that of the first node."`
	DiskGB         *int           `json:"disk_gb" jsonschema:"minimum=1" help:"Clouds but ovh: the size of the disk that each boots from."`
	DataGB         *int           `json:"data_gb" jsonschema:"minimum=1" help:"A storage node: the size of the disk with the homes and shares. It can grow. Default: 100."`
	Placement      Placement      `json:"placement" jsonschema:"enum=pack,enum=spread" help:"Clouds but ovh: pack puts the nodes close together, and spread on different hosts."`
	Addresses      []Address      `json:"addresses" help:"Clouds: those of the first nodes. The others count on from the last."`
	ReplaceTrigger string         `json:"replace_trigger" help:"Clouds: any text. When it changes, the nodes are made anew."`
	CPUs           *int           `json:"cpus" jsonschema:"minimum=1" help:"Hardware threads that jobs may use on each node. Default: all."`
	MemoryMiB      *int           `json:"memory_mib" jsonschema:"minimum=1" help:"Memory that jobs may use on each node. Default: what is measured, less a margin."`
	SMT            *bool          `json:"smt" help:"Whether a core has several hardware threads. Default: as the machine boots."`
	GPUs           *int           `json:"gpus" jsonschema:"minimum=1" help:"How many NVIDIA GPUs each node has."`
	TimeLimit      Duration       `json:"time_limit" help:"The longest that a job may run, such as 90m, 12h or 7d. Default: no limit."`
	Features       []string       `json:"features" help:"Words by which jobs pick these nodes with --constraint."`
	Packages       []string       `json:"packages" help:"Further packages for these nodes."`
	AllowedIPs     []AddressRange `json:"allowed_ips" help:"Login nodes on a cloud: the addresses from which they take SSH. Default: network.allowed_ips."`
	// Settings are its part of provider.machines.
	Settings MachineSettings `json:"-"`
}

// Edition differs between two versions of a pool if the nodes of one must be replaced to get the other.
func (p *Pool) Edition() string { return strings.TrimSuffix(p.Image+"\n"+p.ReplaceTrigger, "\n") }

// GPUCount is zero for a pool that has none.
func (p *Pool) GPUCount() uint32 { return uint32(*cmp.Or(p.GPUs, new(0))) }

// Role is what a machine is for.
type Role string

// The roles.
const (
	RoleHead         Role = HeadName
	RoleCompute      Role = "compute"
	RoleLogin        Role = "login"
	RoleStorage      Role = "storage"
	RoleControlPlane Role = "control-plane"
)

var poolRoles = []string{string(RoleCompute), string(RoleLogin), string(RoleStorage), string(RoleControlPlane)}

// Proto is the role as machines are told it.
func (r Role) Proto() hpcv1.Role {
	return map[Role]hpcv1.Role{
		RoleHead: hpcv1.Role_ROLE_HEAD, RoleCompute: hpcv1.Role_ROLE_COMPUTE,
		RoleLogin: hpcv1.Role_ROLE_LOGIN, RoleStorage: hpcv1.Role_ROLE_STORAGE, RoleControlPlane: hpcv1.Role_ROLE_CONTROL_PLANE,
	}[r]
}

// Arch is a processor's architecture, as Go and Debian call it.
type Arch string

var (
	arches        = []string{"amd64", "arm64"}
	archSpellings = map[string]string{"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
	// Slurm reads these as keywords.
	reservedPools  = []string{"all", "default"}
	featurePattern = lazily(`^[A-Za-z0-9][\w.-]{0,63}$`)
)

// Pool returns the pool of that name, or nil.
func (c *Cluster) Pool(name string) *Pool {
	for i := range c.Pools {
		if c.Pools[i].Name == name {
			return &c.Pools[i]
		}
	}
	return nil
}

// PoolOf returns a machine's pool. The head gets one that has no name.
func (c *Cluster) PoolOf(machine string) *Pool {
	if name, _ := SplitNodeName(machine); name != "" {
		return c.Pool(name)
	}
	head := &c.Head
	return &Pool{
		Role: RoleHead, Flavor: head.Flavor, Image: cmp.Or(head.Image, c.Image), Arch: head.Arch, DiskGB: head.DiskGB,
		Packages: head.Packages, Settings: head.Settings,
	}
}

// ArchOf is the architecture of a machine that hpcagent makes.
func (c *Cluster) ArchOf(machine string) string {
	platform := Arch(runtime.GOARCH)
	if c.OnCloud() {
		platform = "amd64"
	}
	return string(cmp.Or(c.PoolOf(machine).Arch, c.Head.Arch, platform))
}

func (c *Cluster) hasRole(role Role) bool {
	return slices.ContainsFunc(c.Pools, func(pool Pool) bool { return pool.Role == role })
}

// HasLoginNodes reports whether a pool has that role.
func (c *Cluster) HasLoginNodes() bool { return c.hasRole(RoleLogin) }

func (c *Cluster) checkPools(r *report) {
	if !withinLimit(r, "pools", len(c.Pools), MaxPools) {
		return
	}
	rolesKnown := true
	for i := range c.Pools {
		field := fmt.Sprintf("pools[%d].", i)
		c.checkPool(r, field, &c.Pools[i])
		rolesKnown = rolesKnown && !r.faulty[field+"role"]
	}
	c.checkAddresses(r)
	if c.HasSlurm() && rolesKnown && !c.hasRole(RoleCompute) {
		r.add("pools", "none of them would run jobs; add one with no role")
	}
}

func (c *Cluster) checkPool(r *report, field string, pool *Pool) {
	checkChoice(r, field+"role", pool.Role, poolRoles...)
	if !r.faulty[field+"role"] {
		checkLabel(r, field+"name", pool.Name)
		checkRoleOfPool(r, field, pool, c.Scheduler)
		c.checkStoragePool(r, field, pool)
	}
	if slices.Contains(reservedPools, pool.Name) {
		r.add(field+"name", "%q is a keyword in slurm.conf; choose another name", pool.Name)
	}
	if c.Pool(pool.Name) != pool {
		r.add(field+"name", "there is already a pool called %q", shorten(pool.Name))
	}
	if c.checkScaling(r, field, pool); !pool.Scales() {
		checkPositive(r, field+"count", pool.Count)
	}
	for key, number := range map[string]*int{"cpus": pool.CPUs, "disk_gb": pool.DiskGB, "memory_mib": pool.MemoryMiB, "gpus": pool.GPUs} {
		checkPositive(r, field+key, number)
	}
	checkChoice(r, field+"arch", pool.Arch, arches...)
	if pool.Arch != "" && pool.Arch != Arch(c.ArchOf(HeadName)) {
		if c.Provider.BinaryURL != "" {
			r.add(field+"arch", "needs another binary than the one at provider.binary_url")
		} else if c.OnCloud() && c.Provider.Type != ProviderTerraform {
			require(r, field+"image", r.written(field+"image") || c.Image == "", "the cluster's image is for the head's architecture")
		}
	}
	withinLimit(r, field+"features", len(pool.Features), MaxEntries)
	for i, feature := range pool.Features {
		checkPattern(r, fmt.Sprintf("%sfeatures[%d]", field, i), feature, featurePattern(), "one word of letters, digits and _.-")
	}
	if r.written(field + "allowed_ips") {
		checkAllowedIPs(r, field+"allowed_ips", &pool.AllowedIPs)
	} else if pool.Role == RoleLogin {
		pool.AllowedIPs = c.Network.AllowedIPs
	}
	c.checkNeedSlurm(r, field+"cpus", field+"memory_mib", field+"time_limit", field+"features")
}

func checkRoleOfPool(r *report, field string, pool *Pool, scheduler Scheduler) {
	if pool.Role == RoleControlPlane && scheduler == SchedulerSlurm {
		r.add(field+"role", "is for Kubernetes; add 'scheduler: none'")
	}
	if pool.Role != RoleLogin && r.written(field+"allowed_ips") {
		r.add(field+"allowed_ips", "is for a pool with 'role: login'; other nodes have no public address")
	}
	for _, key := range []string{"cpus", "memory_mib", "time_limit", "features"} {
		if pool.Role != RoleCompute && r.written(field+key) {
			r.add(field+key, "has no effect on nodes that run no jobs")
		}
	}
}
