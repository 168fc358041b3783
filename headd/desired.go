package headd

import (
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

func (v *view) headHost() *hpcv1.Host {
	return &hpcv1.Host{Name: spec.HeadName, Address: v.head.Addr().String()}
}

func (v *view) admits(node *hpcv1.NodeRecord) bool {
	return node != nil && node.GetSequence() <= v.controller.GetAdmitted()
}

// desired is what a node should be, or the head if node is nil.
func (v *view) desired(node *hpcv1.NodeRecord) *hpcv1.Desired {
	desired := &hpcv1.Desired{
		Cluster: v.file.Name, Network: v.head.Masked().String(), OwnNetwork: v.file.Provisioned(),
		Self: v.headHost(), Head: v.headHost(),
		MungeKey: v.cluster.GetKeys().GetMunge(), Users: v.cluster.GetUsers(), Home: v.home(),
		Pools: v.cluster.GetPools(),
	}
	if node == nil {
		desired.Home.Disk = v.cluster.GetHomeDisk()
		return desired
	}
	desired.Self = node.GetHost()
	desired.Pool, _ = spec.SplitNodeName(node.GetHost().GetName())
	desired.Pools, desired.Slurm, desired.Admitted = v.controller.GetPools(), v.controller.GetSlurm(), v.admits(node)
	return desired
}

func (v *view) home() *hpcv1.Home {
	switch home := v.file.Storage.Home; home.Source {
	case spec.HomeFromHead:
		return &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_HEAD, Server: v.head.Addr().String(), Path: "/home"}
	case spec.HomeExternal:
		return &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_EXTERNAL, Server: home.Server, Path: home.Path}
	default:
		return &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_LOCAL}
	}
}

// feed remembers what one stream has been sent.
type feed struct {
	// Nil for the head.
	node     *hpcv1.NodeRecord
	facts    uint64
	admitted bool
	hosts    int
}

// next returns what the agent lacks, which may be nothing.
func (f *feed) next(v *view) *hpcv1.SyncResponse {
	response := &hpcv1.SyncResponse{}
	if v.cluster == nil {
		return response
	}
	if admitted := v.admits(f.node); f.facts != v.facts || f.admitted != admitted {
		response.Desired, f.facts, f.admitted = v.desired(f.node), v.facts, admitted
	}
	if f.node == nil || !v.file.Provisioned() {
		from := min(f.hosts, len(v.joined))
		response.HostsFrom, response.Hosts, f.hosts = uint32(from), v.joined[from:], len(v.joined)
	}
	return response
}
