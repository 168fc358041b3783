package store

import (
	"bytes"
	"maps"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// leaving finds the nodes whose machines the provisioner has removed or replaced.
func (s *State) leaving(seed *hpcv1.Seed) map[string]*hpcv1.NodeRecord {
	if seed == nil {
		return nil
	}
	leaving := maps.Clone(s.nodes)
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
func (s *State) removeNodes(leaving map[string]*hpcv1.NodeRecord) {
	if len(leaving) == 0 {
		return
	}
	s.joinedInPool = s.staying(leaving)
	for name, node := range leaving {
		delete(s.nodes, name)
		delete(s.nameByKey, string(node.GetPublicKey()))
		delete(s.nameByAddress, node.GetHost().GetAddress())
		delete(s.tokens, string(node.GetTokenHash()))
		s.record(nodesBucket, name, nil)
		s.record(tokensBucket, string(node.GetTokenHash()), nil)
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
	s.Epoch++
	s.noteController(&hpcv1.Controller{Pools: s.Controller.GetPools(), Admitted: admitted})
}
