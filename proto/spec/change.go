package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Objections are the reasons why a cluster cannot take a changed file.
type Objections []string

// Keep objects unless a field has stayed the same.
func (o *Objections) Keep(field string, old, wanted any) {
	if !reflect.DeepEqual(old, wanted) {
		*o = append(*o, field+" cannot change")
	}
}

func (o Objections) String() string { return strings.Join(o, "; ") }

// Objections says what next would take from a running cluster, of whose nodes so many stay in each pool.
func (c *Cluster) Objections(next *Cluster, staying map[string]int) Objections {
	var objections Objections
	objections.Keep("name", c.Name, next.Name)
	objections.Keep("provider.type", c.Provider.Type, next.Provider.Type)
	nodes := 0
	for _, old := range c.Pools {
		nodes += staying[old.Name]
		if wanted := next.Pool(old.Name); staying[old.Name] > 0 && (wanted == nil || wanted.Fixed() < staying[old.Name]) {
			objections = append(objections, fmt.Sprintf("pool %s must keep room for its %d nodes", old.Name, staying[old.Name]))
		} else if staying[old.Name] > 0 {
			objections.Keep("the role or arch of pool "+old.Name, []any{old.Role, old.Arch}, []any{wanted.Role, wanted.Arch})
		}
	}
	// A head that no node has joined may still be put right.
	if nodes > 0 || c.Storage.Home.Source == HomeExternal {
		objections.Keep("storage.home", c.Storage.Home, next.Storage.Home)
		objections.Keep("which machine serves the homes and shares", c.FileServer(), next.FileServer())
	}
	objections.Keep("the first user", c.Users[0].Name, next.Users[0].Name)
	objections.KeepVault(c, next)
	return objections
}

// KeepVault objects if next would lose track of the entries that old has in Vault. How Vault is reached may change.
func (o *Objections) KeepVault(old, next *Cluster) {
	if old.Vault == nil {
		return
	}
	moved := *old.Vault
	if next.Vault != nil {
		moved.Address, moved.OnHead = next.Vault.Address, next.Vault.OnHead
	}
	o.Keep("where in Vault the credentials are", &moved, next.Vault)
}

// KeepData objects if next would have the disks or the managed shares of old made anew or smaller.
func (o *Objections) KeepData(old, next *Cluster) {
	grows := func(field string, was, wanted *int) {
		if was != nil && wanted != nil && *wanted < *was {
			*o = append(*o, field+" can only grow")
		}
	}
	if grows("storage.data_gb", old.Storage.DataGB, next.Storage.DataGB); old.Provider.Type == ProviderOpenNebula {
		o.Keep("on opennebula, storage.data_gb", old.Storage.DataGB, next.Storage.DataGB)
	}
	if was, wanted := old.StoragePool(), next.StoragePool(); was != nil && wanted != nil {
		grows("the storage node's data_gb", was.DataGB, wanted.DataGB)
	}
	for _, was := range old.Storage.Managed {
		if wanted := next.Storage.ManagedShare(was.Path); wanted != nil {
			grows("the share "+was.Path, was.SizeGB, wanted.SizeGB)
			o.Keep("the flavor of the share "+was.Path, was.Flavor, wanted.Flavor)
		}
	}
	isInNetwork := old.Provider.Type == ProviderOVH || old.Provider.Type == ProviderOpenStack
	if isInNetwork && slices.ContainsFunc(old.Storage.Managed, func(was ManagedShare) bool { return next.Storage.ManagedShare(was.Path) != nil }) {
		network := func(file *Cluster) []any { return []any{file.Network.CIDR, file.Provider.Subnet, file.Provider.VLAN} }
		o.Keep("the network of the managed shares", network(old), network(next))
	}
	o.Keep("provider.encryption_key", old.Provider.EncryptionKey, next.Provider.EncryptionKey)
	o.Keep("provider.resource_group", old.Provider.ResourceGroup, next.Provider.ResourceGroup)
	o.Keep("provider.datastore", old.Provider.Datastore, next.Provider.Datastore)
}

// KeepNetwork objects if next would put the machines of old in another network.
func (o *Objections) KeepNetwork(old, next *Cluster) {
	o.Keep("network.cidr", old.Network.CIDR, next.Network.CIDR)
	if old.Provider.ServiceCIDR.IsValid() {
		o.Keep("provider.service_subnet_cidr", old.Provider.ServiceCIDR, next.Provider.ServiceCIDR)
	}
	for _, share := range old.Storage.Managed {
		if wanted := next.Storage.ManagedShare(share.Path); wanted != nil {
			o.Keep("the address of the share "+share.Path, share.Address, wanted.Address)
		}
	}
	was, wanted := reflect.ValueOf(old.Provider), reflect.ValueOf(next.Provider)
	for key := range strings.FieldsSeq("network subnet subnet_project login_subnet subnet_cidr login_subnet_cidr external_network " +
		"vlan_id reservation template head_firewall assigns_addresses") {
		at := slices.Index(keysOf(was.Type()), key)
		o.Keep("provider."+key, was.Field(at).Interface(), wanted.Field(at).Interface())
	}
}

// Reshapes reports whether next gives a pool's nodes other hardware or another scheduler, which would kill the jobs on them.
func (c *Cluster) Reshapes(next *Cluster, pool string) bool {
	shape := func(file *Cluster) []any {
		of := file.Pool(pool)
		return []any{of.CPUs, of.MemoryMiB, of.GPUs, of.SMT, file.Scheduler}
	}
	return c.Pool(pool) != nil && next.Pool(pool) != nil && next.Pool(pool).Role == RoleCompute && !reflect.DeepEqual(shape(c), shape(next))
}

// OnlyConfigures reports whether next needs nothing of the platform that makes the machines.
func (c *Cluster) OnlyConfigures(next *Cluster) bool {
	machines := func(file *Cluster) []any {
		head := file.PoolOf(HeadName)
		parts := []any{file.Provider, file.Tags, file.Network, file.Head.Address, file.Head.Count, head.Hardware(), head.Image, file.Storage.DataGB, file.Vault, file.Autoscaler}
		for _, pool := range file.Pools {
			parts = append(parts, pool.Name, pool.Count, pool.Min, pool.Spot, pool.Hardware(), pool.Edition(), pool.Role, pool.AllowedIPs, pool.Addresses, pool.DataGB)
			if pool.Settings.GPUType != "" {
				parts = append(parts, pool.GPUs)
			}
		}
		for _, share := range file.Storage.Managed {
			share.Only = Only{}
			parts = append(parts, share)
		}
		return parts
	}
	return !c.Provisioned() || reflect.DeepEqual(machines(c), machines(next))
}

// Hardware is what only a new machine can have otherwise.
type Hardware struct {
	Flavor    string
	DiskGB    *int
	Arch      Arch
	Placement Placement
	Settings  MachineSettings
}

// Hardware is that of each machine.
func (p Pool) Hardware() Hardware {
	return Hardware{p.Flavor, p.DiskGB, p.Arch, p.Placement, p.Settings}
}
