package headd

import (
	"slices"
	"strings"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// fileServer is the address of the machine that exports the cluster's own filesystems.
func (v *view) fileServer() string {
	for _, pool := range v.cluster.GetPools() {
		if runs := pool.GetAddresses(); pool.GetRole() == hpcv1.Role_ROLE_STORAGE && len(runs) > 0 {
			return runs[0].GetFirstAddress()
		}
	}
	return v.head.Addr().String()
}

// clientsOfStorageNode has the machines that always exist from when they are planned, and elastic nodes only while they have a lease.
func (v *view) clientsOfStorageNode() []string {
	clients := append([]string{v.head.Addr().String()}, v.leased...)
	for _, address := range v.furtherHeads() {
		clients = append(clients, address.String())
	}
	for _, pool := range v.cluster.GetPools() {
		for _, run := range pool.GetAddresses() {
			for offset := range int(run.GetCount()) {
				if !pool.IsElastic(int(run.GetFirstIndex()) + offset) {
					clients = append(clients, spec.AddressAfter(spec.Address(run.GetFirstAddress()).Addr(), offset).String())
				}
			}
		}
	}
	return clients
}

func (v *view) home() *hpcv1.Home {
	home := &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_EXTERNAL, OnStorageNode: v.file.FileServer() == spec.RoleStorage}
	switch wanted := v.file.Storage.Home; wanted.Source {
	case spec.HomeFromHead:
		home.Kind, home.Server, home.Path = hpcv1.HomeKind_HOME_KIND_HEAD, v.fileServer(), "/home"
	case spec.HomeExternal:
		home.Server, home.Path = wanted.Server, wanted.Path
	case spec.HomeManaged:
		home.Server, home.Path, _ = strings.Cut(v.cluster.GetPlatformStorage().GetManaged()["/home"], ":")
	case spec.HomeNone:
		home.Kind = hpcv1.HomeKind_HOME_KIND_LOCAL
	}
	return home
}

func (v *view) storage(pool *spec.Pool) *hpcv1.Storage {
	wanted, storage := v.file.Storage, &hpcv1.Storage{Scratch: v.file.Storage.Scratch, HasManaged: len(v.file.Storage.Managed) > 0}
	if pool.Role == spec.RoleHead && v.file.Provisioned() {
		storage.DataGb = uint32(*wanted.DataGB)
	} else if pool.DataGB != nil {
		storage.DataGb = uint32(*pool.DataGB)
	}
	mount := func(only spec.Only, mount *hpcv1.Mount) {
		if only.Picks(pool) {
			storage.Mounts = append(storage.Mounts, mount)
		}
	}
	for _, share := range wanted.Shares {
		if pool.Role == v.file.FileServer() {
			storage.Shares = append(storage.Shares, &hpcv1.Share{Path: share.Path, GroupId: v.people().groupID[share.Group], ReadOnly: share.ReadOnly})
		} else {
			mount(spec.Only{}, &hpcv1.Mount{Path: share.Path, Type: "nfs4", Source: v.fileServer() + ":" + share.Path, FromHead: true})
		}
	}
	for _, share := range wanted.Managed {
		if !share.HoldsHomes() {
			mount(share.Only, &hpcv1.Mount{Path: share.Path, Type: "nfs", Source: v.cluster.GetPlatformStorage().GetManaged()[share.Path]})
		}
	}
	for _, other := range wanted.Mounts {
		mount(other.Only, &hpcv1.Mount{Path: other.Path, Type: other.Type, Source: other.Source, Options: other.Options})
	}
	for _, disk := range wanted.Disks {
		mount(disk.Only, &hpcv1.Mount{Path: disk.Path, Type: "auto", Source: disk.Device, Format: true})
	}
	slices.SortFunc(storage.GetMounts(), func(a, b *hpcv1.Mount) int { return strings.Compare(a.GetPath(), b.GetPath()) })
	return storage
}
