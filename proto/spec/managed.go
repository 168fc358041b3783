package spec

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	homePath         = "/home"
	maxManagedShares = 10
)

// ManagedShare is a filesystem that the cloud serves over NFS. It outlives the machines.
type ManagedShare struct {
	Path    string  `json:"path" jsonschema:"required" help:"Where it appears. With /home, it holds the homes."`
	SizeGB  *int    `json:"size_gb" jsonschema:"minimum=1" help:"The least that it holds. It can grow. Not needed on aws."`
	IOPS    *int    `json:"iops" jsonschema:"minimum=1" help:"gcp, ibm: operations a second. Default: by its size."`
	Flavor  string  `json:"flavor" help:"gcp: the tier. openstack: the share type."`
	Address Address `json:"address" help:"ibm, aws: where it is served in the nodes' subnet, if there is no service subnet."`
	Only    Only    `json:"only" help:"Where it is mounted. Default: on all machines."`
}

var notInName = lazily(`[^a-z0-9]+`)

// Name is short, follows from the path, and suits every cloud.
func (s ManagedShare) Name() string {
	word, hash := notInName().ReplaceAllString(strings.ToLower(path.Base(s.Path)), ""), sha256.Sum256([]byte(s.Path))
	return fmt.Sprintf("%.10s%x", word, hash[:3])
}

// HoldsHomes reports whether it is mounted as /home.
func (s ManagedShare) HoldsHomes() bool { return path.Clean(s.Path) == homePath }

// ManagedShare returns the one at a path, or nil.
func (s *Storage) ManagedShare(path string) *ManagedShare {
	if at := slices.IndexFunc(s.Managed, func(share ManagedShare) bool { return share.Path == path }); at >= 0 {
		return &s.Managed[at]
	}
	return nil
}

func (c *Cluster) checkManaged(r *report, places mountPlaces) {
	if !withinLimit(r, "storage.managed", len(c.Storage.Managed), maxManagedShares) {
		return
	}
	for i := range c.Storage.Managed {
		share, field := &c.Storage.Managed[i], fmt.Sprintf("storage.managed[%d]", i)
		require(r, field+".size_gb", share.SizeGB != nil || c.Provider.Type == ProviderAWS, "give the share's size")
		checkPositive(r, field+".size_gb", share.SizeGB)
		checkPositive(r, field+".iops", share.IOPS)
		if !share.HoldsHomes() {
			places.take(field, &share.Path, share.Only)
			continue
		}
		switch share.Path = homePath; {
		case c.Storage.ManagedShare(homePath) != share || r.written("storage.home"):
			r.add(field+".path", "the file already says where the homes are")
		case r.written(field + ".only"):
			r.add(field+".only", "the homes are on all machines")
		}
	}
}

// StoragePool is the pool whose one node serves the homes and the shares in place of the head, or nil.
func (c *Cluster) StoragePool() *Pool {
	if at := slices.IndexFunc(c.Pools, func(pool Pool) bool { return pool.Role == RoleStorage }); at >= 0 {
		return &c.Pools[at]
	}
	return nil
}

// FileServer is the role of the machine that exports the cluster's own filesystems.
func (c *Cluster) FileServer() Role {
	if c.StoragePool() != nil {
		return RoleStorage
	}
	return RoleHead
}

// HeadMountsHome reports whether the homes are on another machine than the head.
func (c *Cluster) HeadMountsHome() bool {
	source := c.Storage.Home.Source
	return source != HomeNone && (source != HomeFromHead || c.FileServer() != RoleHead)
}

func (c *Cluster) checkStoragePool(r *report, field string, pool *Pool) {
	checkPositive(r, field+"data_gb", pool.DataGB)
	switch {
	case pool.Role != RoleStorage && pool.DataGB != nil:
		r.add(field+"data_gb", "is for a pool with 'role: storage'")
	case pool.Role != RoleStorage || r.faulty["provider.type"]:
	case !slices.Contains(withStorageNodes, c.Provider.Type):
		r.add(field+"role", "provider %s has no storage node; it is for %s", c.Provider.Type, listOf(withStorageNodes))
	case c.StoragePool() != pool || *pool.Count != 1:
		r.add(field+"role", "a cluster has one storage node")
	case c.Storage.Home.Source != HomeFromHead && len(c.Storage.Shares) == 0:
		r.add(field+"role", "it would serve nothing, as the homes are elsewhere and there are no storage.shares")
	}
}
