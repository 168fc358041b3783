package headd

import (
	"net/netip"
	"slices"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

func (v *view) headHost(name string) *hpcv1.Host {
	for _, head := range v.cluster.GetHeads() {
		if head.GetName() == name {
			return &hpcv1.Host{Name: name, Address: head.GetAddress()}
		}
	}
	if name != spec.HeadName {
		return nil
	}
	return &hpcv1.Host{Name: name, Address: v.head.Addr().String()}
}

// furtherHeads are the addresses of the places after the first.
func (v *view) furtherHeads() (addresses []netip.Addr) {
	for _, head := range v.cluster.GetHeads() {
		if head.GetName() != spec.HeadName {
			addresses = append(addresses, spec.Address(head.GetAddress()).Addr())
		}
	}
	return addresses
}

func (v *view) admits(node *hpcv1.NodeRecord) bool {
	return node != nil && node.GetSequence() <= v.controller.GetAdmitted()
}

// poolOf is nil if the view is older than the node's pool.
func (v *view) poolOf(node *hpcv1.NodeRecord) *spec.Pool {
	return v.file.PoolOf(node.GetHost().GetName())
}

// desired is what the named machine should be, which is a head if node is nil.
func (v *view) desired(name string, node *hpcv1.NodeRecord, leader string) *hpcv1.Desired {
	desired := &hpcv1.Desired{
		Cluster: v.file.Name, Network: v.head.Masked().String(), OwnNetwork: v.file.OwnsNetwork(),
		Self: v.headHost(name), Head: v.headHost(leader), Heads: v.heads(),
		MungeKey: v.cluster.GetKeys().GetMunge(), Home: v.home(),
		Pools: v.cluster.GetPools(), SlurmSettings: v.file.Slurm.Lines(), Epoch: v.cluster.GetEpoch(),
		NextMungeKey: v.cluster.GetKeys().GetNextMunge(), MungeSwitch: v.cluster.GetKeys().GetMungeSwitch(),
	}
	desired.Upgrade, desired.SystemUpdate = ordersFor(v.cluster.GetOrders(), name)
	pool := v.poolOf(node)
	v.addSite(desired, pool)
	if pool.Role == spec.RoleHead || pool.Role == spec.RoleLogin {
		desired.PasswordHash = v.credentials.GetPasswordHash()
	}
	// Nodes that the admin already had keep their own ways in.
	if node == nil || v.file.Provisioned() {
		desired.AdminKeys = append(v.file.AdminKeys(), v.credentials.GetManagementKeys()...)
	}
	if node == nil {
		if name == spec.HeadName {
			desired.DataDisk = v.cluster.GetDataDisk()
		}
		if name == leader {
			desired.Schedules = v.file.Schedule.Chores()
		}
		if len(v.cluster.GetHeads()) > 1 {
			desired.Slurm = v.controller.GetSlurm()
		}
		desired.Autoscales, desired.Leased = v.file.ScalesFromHead(), v.leased
		desired.HasIdentity = v.file.Autoscaler.Credentials == spec.CredentialsOfInstance || pool.Settings.HasIdentity()
		return desired
	}
	if desired.Self, desired.Pool = node.GetHost(), pool.Name; pool.Role == spec.RoleStorage {
		desired.DataDisk, desired.Leased = v.cluster.GetPlatformStorage().GetStorageDisk(), v.clientsOfStorageNode()
	}
	if desired.Elastic = v.file.IsElastic(node.GetHost().GetName()); desired.GetElastic() && pool.Spot {
		desired.SpotNotice = v.cluster.GetSpotNotice()
	}
	desired.Pools, desired.Slurm, desired.Admitted = v.controller.GetPools(), v.controller.GetSlurm(), v.admits(node)
	desired.SlurmSettings, desired.Removed = v.controller.GetSettings(), v.cluster.GetRemoved()
	return desired
}

func ordersFor(orders *hpcv1.Orders, name string) (upgrade *hpcv1.Upgrade, systemUpdate string) {
	if only := orders.GetUpgradeOnly(); only == name || only == "" && (!spec.IsHead(name) || orders.GetUpgradeHead()) {
		upgrade = orders.GetUpgrade()
	}
	if slices.Contains(orders.GetSystemUpdateFor(), name) {
		systemUpdate = orders.GetSystemUpdate()
	}
	return upgrade, systemUpdate
}

// generation counts the changes to a node's desired state, or to the head's if node is nil.
func (v *view) generation(node *hpcv1.NodeRecord) uint64 {
	if node == nil {
		return v.facts + v.credentials.GetRevision() + v.leasings
	}
	if v.poolOf(node).Role == spec.RoleStorage {
		return v.facts + v.leasings
	}
	return v.facts
}

// feed remembers what one stream has been sent.
type feed struct {
	name, leader string
	// Nil for a head.
	node       *hpcv1.NodeRecord
	generation uint64
	epoch      uint32
	admitted   bool
	hosts      int
}

// next returns what the agent lacks, which may be nothing.
func (f *feed) next(v *view) *hpcv1.SyncResponse {
	response := &hpcv1.SyncResponse{}
	if v.cluster == nil || v.cluster.GetHolding() && f.node != nil || v.poolOf(f.node) == nil {
		return response
	}
	if admitted := v.admits(f.node); f.generation != v.generation(f.node) || f.admitted != admitted {
		f.generation, f.admitted = v.generation(f.node), admitted
		response.Desired, response.Generation = v.desired(f.name, f.node, f.leader), f.generation
	}
	if f.node == nil || !v.file.Provisioned() {
		from := min(f.hosts, len(v.joined))
		response.HostsFrom, response.Hosts, f.hosts = uint32(from), v.joined[from:], len(v.joined)
	}
	return response
}
