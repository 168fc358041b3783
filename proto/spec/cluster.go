// Package spec is the cluster file: its types, parser, defaults and checks.
// Nothing in it needs root, a network or a disk.
package spec

import "net/netip"

// Version is the format of the cluster file that this build reads.
const Version = 1

// Cluster is a cluster file. Parse returns it with all defaults filled in.
type Cluster struct {
	Version  int      `json:"version" jsonschema:"required,enum=1" help:"The format of this file."`
	Name     string   `json:"name" help:"The cluster's name. Default: hpc."`
	Provider Provider `json:"provider" jsonschema:"required" help:"Where the machines come from."`
	Image    string   `json:"image" help:"What the machines boot. For local: debian-13 (default), debian-12, or the path or https URL of a cloud image."`
	Network  Network  `json:"network" help:"The private network of the cluster."`
	Head     Head     `json:"head" help:"The machine that runs the controller and takes logins."`
	Pools    []Pool   `json:"pools" help:"Groups of like nodes, each a Slurm partition. The first is the default."`
	Storage  Storage  `json:"storage" help:"Shared filesystems."`
	Users    []User   `json:"users" help:"Ordinary accounts, the same on every machine. Default: hpcuser."`
}

// ProviderType names a source of machines.
type ProviderType string

// The providers.
const (
	ProviderNone  ProviderType = "none"
	ProviderLocal ProviderType = "local"
)

// Provider says where the machines come from.
type Provider struct {
	Type         ProviderType `json:"type" jsonschema:"required,enum=none,enum=local" help:"local for QEMU VMs, none for machines that you already have."`
	Egress       *bool        `json:"egress" help:"local: whether the guests can reach the outside. Default: true."`
	PackageProxy string       `json:"package_proxy" help:"local: an HTTP proxy for apt and dnf, reachable even with egress off."`
	BinaryURL    string       `json:"binary_url" help:"Where new nodes fetch hpcagent. Default: from the head."`
}

// Network is the private network of the cluster.
type Network struct {
	// CIDR is the zero Prefix where provider none leaves it to be found on the head.
	CIDR netip.Prefix `json:"cidr" help:"An IPv4 network. Default: 192.168.100.0/24, or for provider none the head's private network."`
}

// Head describes the head machine.
type Head struct {
	Flavor string `json:"flavor" help:"The size of the machine. For local, such as 2cpu-2gb (default)."`
}

// Pool is a group of like nodes and a Slurm partition.
type Pool struct {
	Name      string `json:"name" help:"Nodes are called NAME-001, NAME-002 and so on. Default: compute."`
	Count     *int   `json:"count" jsonschema:"minimum=1" help:"How many nodes. For provider none, how many may join."`
	Flavor    string `json:"flavor" help:"The size of each node. For local, such as 2cpu-2gb (default)."`
	CPUs      *int   `json:"cpus" jsonschema:"minimum=1" help:"Hardware threads that jobs may use on each node. Default: all."`
	MemoryMiB *int   `json:"memory_mib" jsonschema:"minimum=1" help:"Memory that jobs may use on each node. Default: what is measured, less a margin."`
}

// Storage lists the shared filesystems.
type Storage struct {
	Home Home `json:"home" help:"nfs (from the head, default), none, or an external NFS server and path."`
}

// HomeSource says who serves /home.
type HomeSource string

// The sources of /home.
const (
	HomeFromHead HomeSource = "nfs"
	HomeNone     HomeSource = "none"
	HomeExternal HomeSource = "external"
)

// Home is written either as a word or as a server and a path.
type Home struct {
	Source HomeSource `json:"-"`
	Server string     `json:"server"`
	Path   string     `json:"path"`
}

// User is an ordinary account.
type User struct {
	Name string `json:"name" jsonschema:"required" help:"The login name."`
}

// Provisioned reports whether hpcagent makes the machines and their network.
func (c *Cluster) Provisioned() bool { return c.Provider.Type != ProviderNone }

// Pool returns the pool of that name, or nil.
func (c *Cluster) Pool(name string) *Pool {
	for i := range c.Pools {
		if c.Pools[i].Name == name {
			return &c.Pools[i]
		}
	}
	return nil
}
