package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// HeadName is the host name of the first head.
const HeadName = "head"

var headNames = []string{HeadName, "head2", "head3"}

// AllHeadNames lists the names that heads can have.
func AllHeadNames() []string { return slices.Clone(headNames) }

// IsHead reports whether a machine's name is that of a head.
func IsHead(name string) bool { return slices.Contains(headNames, name) }

// HeadsAmong picks the heads from machines' names.
func HeadsAmong(machines []string) []string {
	return slices.DeleteFunc(slices.Clone(machines), func(name string) bool { return !IsHead(name) })
}

// HeadNames lists the heads that the file counts.
func (c *Cluster) HeadNames() []string {
	return slices.Clone(headNames[:max(1, min(*cmp.Or(c.Head.Count, new(1)), len(headNames)))])
}

// HasStandbys reports whether there is more than one head.
func (c *Cluster) HasStandbys() bool { return *c.Head.Count > 1 }

// SharedState is the folder in which the heads keep Slurm's state, or empty if one head keeps it by itself.
func (c *Cluster) SharedState() string {
	if !c.HasSlurm() || !c.HasStandbys() && c.Head.State == "" {
		return ""
	}
	return cmp.Or(c.Head.State, homePath+"/.hpcagent")
}

// OutlivesHeads reports whether a folder is on a filesystem that all heads mount from elsewhere.
func (c *Cluster) OutlivesHeads(folder string) bool {
	head, deepest, outlives := c.PoolOf(HeadName), "", false
	consider := func(path string, only Only, lasts bool) {
		if strings.HasPrefix(folder+"/", path+"/") && only.Picks(head) && len(path) > len(deepest) {
			deepest, outlives = path, lasts
		}
	}
	consider(homePath, Only{}, c.HeadMountsHome())
	for _, share := range c.Storage.Shares {
		consider(share.Path, Only{}, c.FileServer() != RoleHead && !share.ReadOnly)
	}
	for _, share := range c.Storage.Managed {
		consider(share.Path, share.Only, true)
	}
	for _, mount := range c.Storage.Mounts {
		isLocal := strings.HasPrefix(mount.Source, "/dev/") || slices.Contains([]string{"tmpfs", "ramfs", "ext4", "xfs", "btrfs"}, mount.Type)
		consider(mount.Path, mount.Only, !isLocal && !c.isHeadServer(mount.Source) && !slices.Contains(strings.Split(mount.Options, ","), "ro"))
	}
	for _, disk := range c.Storage.Disks {
		consider(disk.Path, disk.Only, false)
	}
	return outlives
}

func (c *Cluster) isHeadServer(source string) bool {
	server, _, _ := strings.Cut(source, ":")
	return IsHead(server) || server == "localhost" || c.Provisioned() && c.Network.CIDR.IsValid() && server == c.HeadAddress().String()
}

// keptHeadAddress is the zero value unless a further head has an address that follows from the network alone.
func (c *Cluster) keptHeadAddress(place int) netip.Addr {
	if !c.Provisioned() || c.Head.Address != "" || c.AssignsAddresses() || c.Provider.Reservation != nil || c.Provider.splitsNetwork() {
		return netip.Addr{}
	}
	return AddressAfter(c.HeadAddress(), place)
}

func (c *Cluster) checkHeadCount(r *report) {
	const field = "head.count"
	if count := *c.Head.Count; count < 1 || count > len(headNames) {
		r.add(field, "is %d; it must be 1, 2 or 3", count)
		return
	}
	if c.checkNeedSlurm(r, "head.state"); c.Head.State != "" {
		if checkFolder(r, "head.state", &c.Head.State); !r.faulty["head.state"] && !c.OutlivesHeads(c.Head.State) {
			r.add("head.state", "%s is not on a filesystem that every head mounts from elsewhere and can write to", c.Head.State)
		}
	}
	if !c.HasStandbys() {
		return
	}
	if c.Provider.Type == ProviderLocal {
		r.add(field, "local VMs share one machine, and their network runs through the head, so more heads would survive nothing")
		return
	}
	lost := func(isLost bool, what, advice string) {
		if isLost {
			r.add(field, "%s would be lost with one head; %s", what, advice)
		}
	}
	home := c.Storage.Home
	lost(home.Source == HomeFromHead && c.FileServer() == RoleHead || home.Source == HomeExternal && c.isHeadServer(home.Server),
		"the homes", "put them on a managed share, an external NFS server or a storage node")
	lost(home.Source == HomeNone && c.HasSlurm() && c.Head.State == "", "Slurm's state", "name a folder on a shared filesystem in head.state")
	lost(len(c.Storage.Shares) > 0 && c.FileServer() == RoleHead, "storage.shares", "use managed shares, mounts or a storage node")
	lost(c.LDAP != nil && c.LDAP.OnHead, "the directory", "name an existing LDAP server")
	lost(c.Accounting.On && !c.Accounting.External, "the accounting database", "name an existing one")
	if settings := c.Head.Settings; settings.Interface != nil && settings.Interface.isForOneMachine() || len(settings.MoreInterfaces) > 0 && slices.ContainsFunc(settings.MoreInterfaces,
		func(more Interface) bool { return more.isForOneMachine() || more.Address != "" }) {
		r.add(field, "provider.machines would give all heads the same address or alias range")
	}
	if c.Provider.Type == ProviderOVH && c.Provider.EncryptionKey != "" {
		r.add(field, "on ovh, provider.encryption_key covers only the first head's disk, and the others would hold the same secrets")
	}
	if c.Provider.Type == ProviderOpenNebula && c.Head.Settings.ExtraDiskGB != nil {
		r.add(field, "the extra disk would be another device on the first head than on the others; pick the pools with 'only'")
	}
	for name := range c.Slurm.Settings {
		if strings.EqualFold(name, "SlurmctldTimeout") {
			r.add("slurm.settings."+name, "cannot be set with several heads, as fencing depends on it")
		}
	}
}
