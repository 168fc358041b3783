package spec

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// Placement is where a pool's nodes are in relation to each other.
type Placement string

// The placements.
const (
	Pack   Placement = "pack"
	Spread Placement = "spread"
)

// machineKinds has the head and each pool, by the start of their fields.
func (c *Cluster) machineKinds() iter.Seq2[string, *Pool] {
	return func(yield func(string, *Pool) bool) {
		more := yield("head.", c.PoolOf(HeadName))
		for i := 0; more && i < min(len(c.Pools), MaxPools); i++ {
			more = yield(fmt.Sprintf("pools[%d].", i), &c.Pools[i])
		}
	}
}

func (c *Cluster) checkMachines(r *report) {
	if !withinLimit(r, "provider.machines", len(c.Provider.Machines), MaxPools) || r.faulty["pools"] {
		return
	}
	for i := range c.Provider.Machines {
		c.checkSettings(r, fmt.Sprintf("provider.machines[%d].", i), &c.Provider.Machines[i])
	}
	for field, pool := range c.machineKinds() {
		checkChoice(r, field+"placement", pool.Placement, string(Pack), string(Spread))
		if mismatch := c.mismatch(pool); mismatch != "" {
			r.add(strings.TrimSuffix(field, "."), "%s", mismatch)
		}
	}
}

func (c *Cluster) checkSettings(r *report, field string, entry *MachineSettings) {
	c.checkOnly(r, field+"only", entry.Only)
	if reflect.DeepEqual(*entry, MachineSettings{Only: entry.Only}) {
		r.add(strings.TrimSuffix(field, "."), "sets nothing")
	}
	checkPositive(r, field+"extra_disk_gb", entry.ExtraDiskGB)
	if entry.CPUShare != nil && *entry.CPUShare <= 0 {
		r.add(field+"cpu_share", "must be above 0")
	}
	for _, key := range []string{"subnet", "subnet_project", "address"} {
		if r.written(field + "interface." + key) {
			r.add(field+"interface."+key, "is for more_interfaces; this one is in the cluster's network")
		}
	}
	if entry.Interface != nil {
		entry.Interface.check(r, field+"interface.")
	}
	for i := range entry.MoreInterfaces {
		more, field := &entry.MoreInterfaces[i], fmt.Sprintf("%smore_interfaces[%d].", field, i)
		require(r, field+"subnet", more.Subnet != "", "name a subnetwork of another network")
		more.check(r, field)
	}
}

var aliasPattern = lazily(`^(\d+\.\d+\.\d+\.\d+)?/\d\d?$`)

func (i *Interface) check(r *report, field string) {
	i.NICType, i.NetworkTier, i.Public = strings.ToUpper(i.NICType), strings.ToUpper(i.NetworkTier), i.Public || i.PublicAddress != ""
	checkChoice(r, field+"network_tier", i.NetworkTier, "PREMIUM", "STANDARD")
	checkPositive(r, field+"queue_count", i.QueueCount)
	for at, alias := range i.AliasRanges {
		checkPattern(r, fmt.Sprintf("%salias_ranges[%d].range", field, at), alias.Range, aliasPattern(), "a size such as /28, or a network")
	}
}

func (i Interface) isForOneMachine() bool {
	return i.PublicAddress != "" || slices.ContainsFunc(i.AliasRanges, func(alias AliasRange) bool { return !strings.HasPrefix(alias.Range, "/") })
}

func isOn(setting *bool) bool { return setting != nil && *setting }

// mismatch says what keeps a pool and its part of provider.machines from going together.
func (c *Cluster) mismatch(pool *Pool) string {
	settings, interfaces := pool.Settings, pool.Settings.MoreInterfaces
	if settings.Interface != nil {
		interfaces = append(slices.Clip(interfaces), *settings.Interface)
	}
	keepsDisk := pool.Role == RoleHead || pool.Role == RoleStorage
	switch {
	case len(settings.Scopes) > 0 && settings.ServiceAccount == "":
		return "provider.machines gives it scopes, but no service_account"
	case settings.GPUType != "" && pool.GPUs == nil:
		return "provider.machines gives it a gpu_type, but it has no gpus; pick the pools with 'only'"
	case isOn(settings.SpreadZones) && (keepsDisk || pool.Placement != ""):
		return "provider.machines gives it spread_zones, which is for a pool with no placement; pick the pools with 'only'"
	case isOn(settings.DedicatedHosts) && (pool.Role == RoleHead || pool.Fixed() == 0):
		return "provider.machines gives it dedicated_hosts, which are for a pool's fixed nodes; pick the pools with 'only'"
	case pool.Role != RoleHead && *pool.Count > 1 && slices.ContainsFunc(interfaces, Interface.isForOneMachine):
		return "provider.machines gives all its nodes the same public_address or alias range"
	}
	return c.placementMismatch(pool)
}

func (c *Cluster) placementMismatch(pool *Pool) string {
	most := map[ProviderType]int{ProviderIBM: 12, ProviderAWS: 7}[c.Provider.Type]
	switch {
	case isOn(pool.Settings.DedicatedHosts):
	case pool.Placement == Pack && c.Provider.Type == ProviderIBM:
		return "ibm packs nodes only on dedicated_hosts"
	case pool.Placement == Spread && most > 0 && *pool.Count > most:
		return fmt.Sprintf("%s spreads at most %d nodes", c.Provider.Type, most)
	}
	return ""
}
