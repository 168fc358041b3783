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
	enrolment := command.GetKeys().GetEnrolmentKey()
	startsOver := s.Cluster == nil || len(enrolment) > 0 && !bytes.Equal(enrolment, s.Cluster.GetKeys().GetEnrolmentKey())
	leaving := s.leaving(seed)
	staying := s.staying(leaving)
	if err := s.checkChange(file, command, startsOver, staying); err != nil {
		return err
	}
	cluster := &hpcv1.ClusterRecord{
		Revision: s.Cluster.GetRevision(), File: request.GetFile(), HeadPrefix: request.GetHeadPrefix(),
		Keys: s.Cluster.GetKeys(), DataDisk: seed.GetDataDisk(), SshPort: request.GetSshPort(),
	}
	if startsOver {
		cluster.Keys = command.GetKeys()
	}
	if !bytes.Equal(request.GetFile(), s.Cluster.GetFile()) {
		cluster.Revision++
	}
	if file.Vault != nil && file.HeadKeepsCredentials() {
		cluster.VaultLogin = cmp.Or(request.GetVaultLogin(), s.Cluster.GetVaultLogin())
	}
	if cluster.Users, err = assignUsers(file.Users, s.Cluster.GetUsers(), request.GetAccounts()); err != nil {
		return err
	}
	if cluster.Pools, err = s.planPools(file, seed.GetSlots(), leaving, staying); err != nil {
		return err
	}
	oldFile, oldRevision := s.File, s.Cluster.GetRevision()
	if !proto.Equal(cluster, s.Cluster) {
		if err := s.putCluster(cluster); err != nil {
			return err
		}
	}
	if cluster.GetRevision() != oldRevision {
		s.auditFile(now, request.GetActor(), oldFile)
	}
	s.removeNodes(leaving)
	if startsOver {
		s.startOver(now, request)
	}
	s.putSlots(seed.GetSlots(), leaving, now)
	return nil
}

// startOver forgets what was true of earlier machines, from which only the disk is left.
func (s *State) startOver(now time.Time, request *hpcv1.ConfigureRequest) {
	s.Controller = nil
	s.record(controllerBucket, onlyKey, nil)
	credentials := &hpcv1.Credentials{}
	if key := request.GetSeed().GetManagementKey(); key != "" {
		credentials.ManagementKeys = []string{key}
	}
	s.putCredentials(now, request.GetActor(), credentials)
}

func (s *State) putSlots(slots []*hpcv1.Slot, replaced map[string]*hpcv1.NodeRecord, now time.Time) {
	for _, slot := range slots {
		name := slot.GetHost().GetName()
		if s.Node(name).GetSequence() > 0 {
			continue
		}
		pool, _ := spec.SplitNodeName(name)
		incarnation := cmp.Or(s.Node(name), replaced[name]).GetIncarnation()
		s.putNode(&hpcv1.NodeRecord{Host: slot.GetHost(), Incarnation: incarnation, TokenHash: slot.GetTokenHash()})
		s.putToken(&hpcv1.TokenRecord{
			Hash: slot.GetTokenHash(), Pool: pool, Node: name, Expires: timestamppb.New(now.Add(slotTokenLifetime)),
		})
	}
}

// planPools keeps the shapes of pools that keep a node, and folds the planned addresses into runs.
func (s *State) planPools(file *spec.Cluster, slots []*hpcv1.Slot, leaving map[string]*hpcv1.NodeRecord, staying map[string]int) ([]*hpcv1.Pool, error) {
	planned := map[string]string{}
	for _, slot := range slots {
		planned[slot.GetHost().GetName()] = slot.GetHost().GetAddress()
	}
	var pools []*hpcv1.Pool
	for _, wanted := range file.Pools {
		pool := &hpcv1.Pool{Name: wanted.Name, Count: uint32(*wanted.Count)}
		if staying[wanted.Name] > 0 {
			pool.Shape = s.pool(wanted.Name).GetShape()
		}
		var previous netip.Addr
		for index := 1; file.Provisioned() && index <= *wanted.Count; index++ {
			name := spec.NodeName(wanted.Name, index)
			address, err := netip.ParseAddr(planned[name])
			if known := s.Node(name); err != nil || known != nil && leaving[name] == nil && known.GetHost().GetAddress() != planned[name] {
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
