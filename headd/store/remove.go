package store

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// leaving finds the nodes that are named, or whose machines the provisioner has removed or replaced.
func (s *State) leaving(seed *hpcv1.Seed, named []string) map[string]*hpcv1.NodeRecord {
	if seed == nil {
		leaving := map[string]*hpcv1.NodeRecord{}
		for _, name := range named {
			if node := s.Node(name); node != nil && !s.File.Provisioned() {
				leaving[name] = node
			}
		}
		return leaving
	}
	leaving := maps.Clone(s.nodes)
	maps.DeleteFunc(leaving, func(name string, _ *hpcv1.NodeRecord) bool { return s.leases[name] != nil })
	for _, slot := range seed.GetSlots() {
		if name := slot.GetHost().GetName(); bytes.Equal(s.Node(name).GetTokenHash(), slot.GetTokenHash()) {
			delete(leaving, name)
		}
	}
	return leaving
}

// staying counts, by pool, the joined nodes that do not leave.
func (s *State) staying(leaving map[string]*hpcv1.NodeRecord) map[string]int {
	staying := map[string]int{}
	for _, host := range s.Joined {
		if leaving[host.GetName()] == nil {
			pool, _ := spec.SplitNodeName(host.GetName())
			staying[pool]++
		}
	}
	return staying
}

// removeNodes makes the nodes' keys and tokens strangers', and closes the gaps in the order of joining.
func (s *State) removeNodes(leaving map[string]*hpcv1.NodeRecord, now time.Time, actor string) {
	if len(leaving) == 0 {
		return
	}
	s.joinedInPool = s.staying(leaving)
	var marks []uint64
	for _, name := range slices.Sorted(maps.Keys(leaving)) {
		node := leaving[name]
		// A provisioner deletes the machine, and tells a restored head itself which there are.
		if !s.File.Provisioned() {
			marks = append(marks, trust.Mark(node.GetPublicKey()))
			s.audit(now, actor, "removed the node %s at %s", name, node.GetHost().GetAddress())
		}
		s.dropNode(node, now)
	}
	var joined []*hpcv1.Host
	var admitted uint32
	for _, host := range s.Joined {
		node := proto.CloneOf(s.Node(host.GetName()))
		if node == nil {
			continue
		}
		if node.GetSequence() <= s.Controller.GetAdmitted() {
			admitted++
		}
		joined = append(joined, host)
		node.Sequence = uint32(len(joined))
		s.putNode(node)
	}
	s.Joined = joined
	s.noteController(&hpcv1.Controller{Pools: s.Controller.GetPools(), Settings: s.Controller.GetSettings(), Admitted: admitted})
	s.editCluster(func(cluster *hpcv1.ClusterRecord) {
		// All marks must fit in a node's first message.
		const marksKept = 4000
		marks = append(cluster.GetRemoved(), marks...)
		cluster.Epoch, cluster.Removed = cluster.GetEpoch()+1, marks[max(0, len(marks)-marksKept):]
		for _, pool := range cluster.GetPools() {
			if s.joinedInPool[pool.GetName()] == 0 && pool.GetScaling() == nil {
				pool.Shape = nil
			}
		}
	})
}

func (s *State) removeNamed(command *hpcv1.RemoveNodesCommand, now time.Time) {
	s.vacatePlaces(command.GetRequest(), now)
	s.removeNodes(s.leaving(nil, command.GetRequest().GetNames()), now, command.GetRequest().GetActor())
	if command.GetRelease() {
		s.editCluster(func(cluster *hpcv1.ClusterRecord) { cluster.Holding = false })
	}
}
