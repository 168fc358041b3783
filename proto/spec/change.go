package spec

import (
	"fmt"
	"reflect"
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
		if wanted := next.Pool(old.Name); staying[old.Name] > 0 && (wanted == nil || *wanted.Count < staying[old.Name]) {
			objections = append(objections, fmt.Sprintf("pool %s must keep room for its %d nodes", old.Name, staying[old.Name]))
		}
	}
	// A head that no node has joined may still be put right.
	if nodes > 0 || c.Storage.Home.Source == HomeExternal {
		objections.Keep("storage.home", c.Storage.Home, next.Storage.Home)
	}
	kept := map[string]bool{}
	for _, user := range next.Users {
		kept[user.Name] = true
	}
	for _, user := range c.Users {
		if !kept[user.Name] {
			objections = append(objections, "user "+user.Name+" cannot be removed")
		}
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

// Reshapes reports whether next gives a pool's nodes other CPUs or memory, which would kill the jobs on them.
func (c *Cluster) Reshapes(next *Cluster, pool string) bool {
	old, wanted := c.Pool(pool), next.Pool(pool)
	return old != nil && wanted != nil && !reflect.DeepEqual([]*int{old.CPUs, old.MemoryMiB}, []*int{wanted.CPUs, wanted.MemoryMiB})
}

// OnlyConfigures reports whether next needs nothing of the platform that makes the machines.
func (c *Cluster) OnlyConfigures(next *Cluster) bool {
	machines := func(file *Cluster) []any {
		parts := []any{file.Provider, file.Image, file.Network, file.Head, file.Storage.DataGB, file.Vault}
		for _, pool := range file.Pools {
			parts = append(parts, pool.Name, pool.Count, pool.Flavor, pool.DiskGB)
		}
		return parts
	}
	return !c.Provisioned() || reflect.DeepEqual(machines(c), machines(next))
}
