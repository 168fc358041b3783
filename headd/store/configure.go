package store

import (
	"bytes"
	"cmp"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// A planned node's token counts from the last time the provisioner offered it, so a resumed 'up' revives it.
const slotTokenLifetime = time.Hour

func (s *State) configure(command *hpcv1.ConfigureCommand, now time.Time) error {
	request, seed := command.GetRequest(), command.GetRequest().GetSeed()
	file, err := spec.Parse("cluster file", request.GetFile())
	if err != nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "%v", err)
	}
	changed := !bytes.Equal(request.GetFile(), s.Cluster.GetFile())
	if s.Cluster != nil {
		if changed && seed != nil && seed.GetBaseRevision() != s.Cluster.GetRevision() {
			return hpcv1.Refuse(hpcv1.Reason_REASON_OUTDATED_FILE,
				"the head has revision %d of the cluster file, but this change was made to revision %d",
				s.Cluster.GetRevision(), seed.GetBaseRevision())
		}
		if err := s.checkChange(file, request); err != nil {
			return err
		}
	}
	cluster := &hpcv1.ClusterRecord{
		Revision: s.Cluster.GetRevision(), File: request.GetFile(), HeadPrefix: request.GetHeadPrefix(),
		Keys: cmp.Or(s.Cluster.GetKeys(), command.GetKeys()), HomeDisk: seed.GetHomeDisk(),
	}
	if changed {
		cluster.Revision++
	}
	if cluster.Users, err = assignUsers(file.Users, s.Cluster.GetUsers(), request.GetAccounts()); err != nil {
		return err
	}
	cluster.Users[0].LoginKey = seed.GetLoginKey()
	if cluster.Pools, err = s.planPools(file, seed.GetSlots()); err != nil {
		return err
	}
	if !proto.Equal(cluster, s.Cluster) {
		if err := s.putCluster(cluster); err != nil {
			return err
		}
	}
	s.putSlots(seed.GetSlots(), now)
	return nil
}

func (s *State) putSlots(slots []*hpcv1.Slot, now time.Time) {
	for _, slot := range slots {
		name := slot.GetHost().GetName()
		if s.Node(name).GetSequence() > 0 {
			continue
		}
		pool, _ := spec.SplitNodeName(name)
		s.putNode(&hpcv1.NodeRecord{Host: slot.GetHost()})
		s.putToken(&hpcv1.TokenRecord{
			Hash: slot.GetTokenHash(), Pool: pool, Node: name, Expires: timestamppb.New(now.Add(slotTokenLifetime)),
		})
	}
}

// planPools keeps the shapes that are known, and folds the planned addresses into runs.
func (s *State) planPools(file *spec.Cluster, slots []*hpcv1.Slot) ([]*hpcv1.Pool, error) {
	planned := map[string]string{}
	for _, slot := range slots {
		planned[slot.GetHost().GetName()] = slot.GetHost().GetAddress()
	}
	var pools []*hpcv1.Pool
	for _, wanted := range file.Pools {
		pool := &hpcv1.Pool{Name: wanted.Name, Count: uint32(*wanted.Count), Shape: s.pool(wanted.Name).GetShape()}
		var previous netip.Addr
		for index := 1; file.Provisioned() && index <= *wanted.Count; index++ {
			name := spec.NodeName(wanted.Name, index)
			address, err := netip.ParseAddr(planned[name])
			if known := s.Node(name); err != nil || known != nil && known.GetHost().GetAddress() != planned[name] {
				return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "the plan has no address for %s, or not the ledger's", name)
			}
			if address != previous.Next() {
				pool.Addresses = append(pool.Addresses, &hpcv1.AddressRun{FirstIndex: uint32(index), FirstAddress: address.String()})
			}
			pool.Addresses[len(pool.GetAddresses())-1].Count++
			previous = address
		}
		pools = append(pools, pool)
	}
	return pools, nil
}
