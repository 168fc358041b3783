// Package spec is the cluster file: its types, parser, defaults and checks.
// Nothing in it needs root, a network or a disk.
package spec

import "net/netip"

// Version is the format of the cluster file that this build reads.
const Version = 1

// Cluster is a cluster file. Parse returns it with all defaults filled in.
type Cluster struct {
	Version    int        `json:"version" jsonschema:"required,enum=1" help:"The format of this file."`
	Name       string     `json:"name" help:"The cluster's name. Default: hpc."`
	Provider   Provider   `json:"provider" jsonschema:"required" help:"Where the machines come from."`
	Image      string     `json:"image" help:"What the machines boot. For local: debian-13 (default), debian-12, or the path or https URL of a cloud image. On a cloud, an image's name."`
	Tags       Values     `json:"tags" help:"Names and values that the cloud puts on the machines and disks."`
	Network    Network    `json:"network" help:"The private network of the cluster."`
	Head       Head       `json:"head" help:"The machine that runs the controller and takes logins."`
	Pools      []Pool     `json:"pools" help:"Groups of like nodes. Each that computes is a Slurm partition, and the first of those is the default."`
	Storage    Storage    `json:"storage" help:"Shared filesystems."`
	Users      []User     `json:"users" help:"Ordinary accounts, the same on every machine. Default: hpcuser."`
	Groups     []Group    `json:"groups" help:"Groups of those users."`
	LDAP       *LDAP      `json:"ldap" help:"Further users from a directory: head for one that the head runs, or the settings of an existing server."`
	Packages   []string   `json:"packages" help:"Further packages for all machines."`
	Scripts    []Script   `json:"scripts" help:"Run as root, in this order, once for each version."`
	Scheduler  Scheduler  `json:"scheduler" jsonschema:"enum=slurm,enum=none" help:"none gives the machines, users and storage alone. Default: slurm."`
	Accounting Accounting `json:"accounting" help:"true for slurmdbd and MariaDB on the head, or the settings of an existing database."`
	Admins     []Admin    `json:"admins" help:"Who else may manage the cluster, each with an SSH key."`
	Vault      *Vault     `json:"vault" help:"Where the password and the management key are kept. Default: in private files."`
	Slurm      Slurm      `json:"slurm" help:"Your own settings for Slurm."`
	Autoscaler Autoscaler `json:"autoscaler" help:"Where the pools that have min and max are scaled from, on a cloud."`
	Schedule   Schedule   `json:"schedule" help:"What the head does by itself, and how often."`
}

// ProviderType names a source of machines.
type ProviderType string

// The providers.
const (
	ProviderNone       ProviderType = "none"
	ProviderLocal      ProviderType = "local"
	ProviderOVH        ProviderType = "ovh"
	ProviderOpenStack  ProviderType = "openstack"
	ProviderGCP        ProviderType = "gcp"
	ProviderIBM        ProviderType = "ibm"
	ProviderOpenNebula ProviderType = "opennebula"
	ProviderAWS        ProviderType = "aws"
	ProviderTerraform  ProviderType = "terraform"
)

// Network is the private network of the cluster.
type Network struct {
	// CIDR is the zero Prefix where provider none leaves it to be found on the head.
	CIDR       netip.Prefix   `json:"cidr" help:"An IPv4 network. Default: 192.168.100.0/24, or for provider none the head's private network."`
	AllowedIPs []AddressRange `json:"allowed_ips" help:"Clouds: the public addresses or networks from which the head takes SSH."`
	DNS        []Address      `json:"dns" help:"ovh, openstack: name servers for a new network. Default: the cloud's."`
}

// AddressRange is an IPv4 network in CIDR form. The file may write one address without a length.
type AddressRange string

// Address is an IPv4 address.
type Address string

// Head describes the head machines, which are all alike.
type Head struct {
	Count      *int     `json:"count" jsonschema:"minimum=1,maximum=3" help:"With 2 or 3, the cluster survives the loss of one. Default: 1."`
	State      string   `json:"state" help:"A folder on a shared filesystem for Slurm's state. Default with several heads: /home/.hpcagent."`
	Flavor     string   `json:"flavor" help:"The size of the machine. For local, such as 2cpu-2gb (default)."`
	Image      string   `json:"image" help:"What the head boots. Default: the cluster's image."`
	Address    Address  `json:"address" help:"Clouds: its address in the cluster's network."`
	DiskGB     *int     `json:"disk_gb" jsonschema:"minimum=1" help:"Clouds but ovh: the size of the disk that it boots from."`
	Arch       Arch     `json:"arch" jsonschema:"enum=amd64,enum=arm64" help:"Default: amd64 on a cloud, and this machine's for local."`
	Packages   []string `json:"packages" help:"Further packages for the head."`
	UserLogins *bool    `json:"user_logins" help:"false leaves logins to the login nodes, except for users with sudo. Default: true."`
	// Settings are its part of provider.machines.
	Settings MachineSettings `json:"-"`
}

// Admin is someone who may manage the cluster.
type Admin struct {
	Name string `json:"name" jsonschema:"required" help:"What the audit log calls them."`
	Key  string `json:"key" jsonschema:"required" help:"Their public SSH key: the line in a .pub file."`
}

// Provisioned reports whether hpcagent makes the machines.
func (c *Cluster) Provisioned() bool { return c.Provider.Type != ProviderNone }

// OnCloud reports whether Terraform makes the machines.
func (c *Cluster) OnCloud() bool { return c.Provisioned() && c.Provider.Type != ProviderLocal }

// OwnsNetwork reports whether the network is known to hold only the cluster's machines.
func (c *Cluster) OwnsNetwork() bool {
	return c.Provisioned() && c.Provider.Type != ProviderTerraform && c.Provider.Subnet == "" && c.Provider.Network == ""
}

// HeadFirewallsItself reports whether the platform cannot keep strangers from the head.
func (c *Cluster) HeadFirewallsItself() bool {
	return c.Provider.Type == ProviderOVH || c.Provider.Type == ProviderOpenNebula || c.Provider.HeadFirewall
}

// Scheduler names what runs the jobs.
type Scheduler string

// The schedulers.
const (
	SchedulerSlurm Scheduler = "slurm"
	SchedulerNone  Scheduler = "none"
)

// HasSlurm reports whether the cluster has a scheduler.
func (c *Cluster) HasSlurm() bool { return c.Scheduler == SchedulerSlurm }
