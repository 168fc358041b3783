package store

import (
	"bytes"
	"cmp"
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
	file, err := ParseFile("cluster file", request.GetFile())
	if err != nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "%v", err)
	}
	enrolment := command.GetKeys().GetEnrolmentKey()
	startsOver := s.Cluster == nil || len(enrolment) > 0 && !bytes.Equal(enrolment, s.Cluster.GetKeys().GetEnrolmentKey())
	leaving := s.leaving(seed, request.GetLeaving())
	staying := s.staying(leaving)
	if err := s.checkChange(file, command, startsOver, staying); err != nil {
		return err
	}
	cluster := proto.CloneOf(cmp.Or(s.Cluster, &hpcv1.ClusterRecord{}))
	cluster.File, cluster.HeadPrefix, cluster.SshPort = request.GetFile(), request.GetHeadPrefix(), cmp.Or(request.GetSshPort(), cluster.GetSshPort())
	if seed != nil {
		cluster.DataDisk, cluster.Blueprint, cluster.SpotNotice, cluster.Parked = seed.GetDataDisk(), seed.GetBlueprint(), seed.GetSpotNotice(), false
		cluster.PlatformStorage = seed.GetPlatformStorage()
	}
	if startsOver {
		cluster.Keys, cluster.Orders = command.GetKeys(), nil
	}
	// With no scheduler the key is not rotated, so nodes that have been removed meanwhile know it.
	if !startsOver && !s.File.HasSlurm() && file.HasSlurm() {
		cluster.Keys.Munge, cluster.Keys.NextMunge, cluster.Keys.MungeSwitch = command.GetKeys().GetMunge(), nil, nil
	}
	if !bytes.Equal(request.GetFile(), s.Cluster.GetFile()) {
		cluster.Revision++
	}
	if cluster.VaultLogin = nil; file.Vault != nil && file.HeadKeepsCredentials() {
		cluster.VaultLogin = cmp.Or(request.GetVaultLogin(), s.Cluster.GetVaultLogin())
	}
	cluster.ServerKeys = cmp.Or(cluster.GetServerKeys(), command.GetServerKeys())
	if cluster.Passwords, err = file.Passwords(request.GetPasswords(), cluster.GetPasswords()); err != nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "%v", err)
	}
	if err := assignIDs(file, cluster, request.GetAccounts()); err != nil {
		return err
	}
	if err := s.planHeads(cluster, file, command, startsOver || request.GetRestored()); err != nil {
		return err
	}
	if cluster.Pools, err = s.planPools(file, seed, leaving, staying); err != nil || request.GetDryRun() {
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
	s.removeNodes(leaving, now, request.GetActor())
	s.dropLeases(startsOver, now)
	s.reviewPools(oldFile, startsOver)
	s.meterFixed(!cluster.GetParked(), now)
	if startsOver {
		s.startOver(now, request)
	}
	if request.GetRestored() {
		s.restored(command, now)
	}
	s.putSlots(seed.GetSlots(), leaving, now)
	if seed != nil {
		s.offerPlaces(now)
	}
	s.putFiles(nil)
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
		if s.Node(name).GetSequence() > 0 || s.File.IsElastic(name) || spec.IsHead(name) {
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
