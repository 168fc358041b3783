// Package terraform drives Terraform or OpenTofu over one module that follows the contract in docs/own-module.md.
package terraform

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// Inputs are the module's variables, apart from the user-data.
type Inputs struct {
	Cluster Cluster `json:"cluster"`
	// With no machines, the module keeps only its data disk.
	Machines map[string]Machine `json:"machines"`
}

// Cluster is what all machines share. A module declares the attributes that it needs.
type Cluster struct {
	// Name is the cluster's, made unique.
	Name       string              `json:"name"`
	CIDR       netip.Prefix        `json:"cidr"`
	AllowedIPs []spec.AddressRange `json:"allowed_ips"`
	DNS        []spec.Address      `json:"dns"`
	Tags       spec.Values         `json:"tags"`
	DataGB     int                 `json:"data_gb"`
	// StorageGB is nil unless there is a storage node.
	StorageGB *int `json:"storage_gb"`
	// Shares are the managed ones, by path.
	Shares map[string]Share `json:"shares"`
	// Elastic has a machine with no address for each pool that scales, so that the module can look up what its nodes will need.
	Elastic map[string]Machine `json:"elastic"`

	spec.Provider
	// CreateTimeout takes the place of the provider's, in Terraform's spelling.
	CreateTimeout string `json:"create_timeout,omitzero"`
}

// Share is a filesystem that the cloud serves.
type Share struct {
	Name    string  `json:"name"`
	SizeGB  *int    `json:"size_gb"`
	IOPS    *int    `json:"iops"`
	Flavor  *string `json:"flavor"`
	Address *string `json:"address"`
}

// Machine is one VM.
type Machine struct {
	// Address is empty if the platform is to choose.
	Address netip.Addr `json:"address"`
	Flavor  string     `json:"flavor"`
	DiskGB  *int       `json:"disk_gb"`
	// CPUs is the fewest that the flavor may have.
	CPUs      *int    `json:"cpus"`
	GPUs      *int    `json:"gpus"`
	Image     *string `json:"image"`
	Arch      string  `json:"arch"`
	Spot      bool    `json:"spot"`
	Placement *string `json:"placement"`
	// A head has no pool, and the index 0.
	Role  spec.Role `json:"role"`
	Pool  string    `json:"pool"`
	Index int       `json:"index"`
	// AllowedIPs is nil for all but login nodes and further heads, each of which needs a public address.
	AllowedIPs []spec.AddressRange `json:"allowed_ips"`

	// These two are what the flavor says, on a cloud that has no flavors.
	VCPUs     int `json:"vcpus,omitzero"`
	MemoryMiB int `json:"memory_mib,omitzero"`
	spec.MachineSettings
}

// Outputs are what the module says of the machines that it has made.
type Outputs struct {
	SSHHost string `json:"ssh_host"`
	SSHPort int    `json:"ssh_port"`
	// DataDevice is a pattern for the data disk's path on the head. It is empty if the head boots from that disk.
	DataDevice string `json:"data_device"`
	// MachineIDs change when a machine is made anew.
	MachineIDs map[string]string `json:"machine_ids"`
	// PublicAddresses are those of the login nodes and the further heads.
	PublicAddresses map[string]string `json:"public_addresses"`
	// Addresses are needed from a platform that chooses them.
	Addresses map[string]netip.Addr `json:"addresses"`
	// Shares has each managed share's server:/export, and StorageDevice is a storage node's DataDevice.
	Shares        map[string]string `json:"shares"`
	StorageDevice string            `json:"storage_device"`
	// Base is for the elastic module.
	Base       json.RawMessage   `json:"base"`
	SpotNotice *hpcv1.SpotNotice `json:"spot_notice"`
}

// NewCluster takes a module's view of a cluster file.
func NewCluster(name string, file *spec.Cluster) Cluster {
	cluster := Cluster{
		Name: name, CIDR: file.Network.CIDR, AllowedIPs: file.Network.AllowedIPs, DNS: file.Network.DNS, DataGB: *file.Storage.DataGB,
		Tags: spec.Values{}, Shares: map[string]Share{}, Elastic: map[string]Machine{}, Provider: file.Provider,
	}
	cluster.Machines, cluster.Settings, cluster.Backend = nil, nil, nil
	if timeout := file.Provider.CreateTimeout; timeout != 0 {
		cluster.CreateTimeout = time.Duration(timeout).String()
	}
	maps.Copy(cluster.Tags, file.Tags)
	for _, share := range file.Storage.Managed {
		cluster.Shares[share.Path] = Share{share.Name(), share.SizeGB, share.IOPS, orNull(share.Flavor), orNull(string(share.Address))}
	}
	for _, pool := range file.Pools {
		if pool.Scales() {
			cluster.Elastic[pool.Name] = NewMachine(spec.NodeName(pool.Name, *pool.Max), netip.Addr{}, file)
		}
		cluster.StorageGB = cmp.Or(cluster.StorageGB, pool.DataGB)
	}
	return cluster
}

// NewMachine takes a module's view of one of the file's machines.
func NewMachine(name string, address netip.Addr, file *spec.Cluster) Machine {
	pool := file.PoolOf(name)
	_, index := spec.SplitNodeName(name)
	machine := Machine{
		Address: address, Flavor: pool.Flavor, DiskGB: pool.DiskGB, CPUs: pool.CPUs, GPUs: pool.GPUs,
		Image: orNull(pool.Image), Arch: file.ArchOf(name), Role: pool.Role, Pool: pool.Name, Index: index, AllowedIPs: pool.AllowedIPs,
		Spot: pool.Spot && file.IsElastic(name), Placement: orNull(string(pool.Placement)), MachineSettings: pool.Settings,
	}
	if machine.Role == spec.RoleHead && name != spec.HeadName {
		machine.AllowedIPs = file.Network.AllowedIPs
	}
	if size, stated := spec.LocalSize(pool.Flavor); stated && file.Provider.Type == spec.ProviderOpenNebula {
		machine.VCPUs, machine.MemoryMiB = size.CPUs, size.MemoryMiB
	}
	machine.MoreInterfaces = slices.Clone(machine.MoreInterfaces)
	for i, more := range machine.MoreInterfaces {
		if more.Address != "" {
			machine.MoreInterfaces[i].Address = spec.Address(spec.AddressAfter(more.Address.Addr(), max(0, index-1)).String())
		}
	}
	return machine
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
