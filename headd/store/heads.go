package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// HeadRecord returns the place of that name, or nil.
func (s *State) HeadRecord(name string) *hpcv1.HeadRecord {
	return s.FindHead(func(head *hpcv1.HeadRecord) bool { return head.GetName() == name })
}

// FindHead returns the first place that matches, or nil. A head that has always been the only one has none.
func (s *State) FindHead(matches func(*hpcv1.HeadRecord) bool) *hpcv1.HeadRecord {
	if at := slices.IndexFunc(s.Cluster.GetHeads(), matches); at >= 0 {
		return s.Cluster.GetHeads()[at]
	}
	return nil
}

// planHeads gives cluster the places and the shared state that a new file and its seed call for.
// With fresh, the head that is asked is the only one that there is.
func (s *State) planHeads(cluster *hpcv1.ClusterRecord, file *spec.Cluster, command *hpcv1.ConfigureCommand, fresh bool) error {
	names, request := file.HeadNames(), command.GetRequest()
	if fresh && len(cluster.GetHeads()) > 0 || len(cluster.GetHeads()) == 0 && file.HasStandbys() {
		prefix, _ := netip.ParsePrefix(cluster.GetHeadPrefix()) // storing the record checks it
		cluster.Heads = []*hpcv1.HeadRecord{{Name: spec.HeadName, Address: prefix.Addr().String(), Id: command.GetHeadId()}}
	}
	for _, head := range cluster.GetHeads()[min(len(names), len(cluster.GetHeads())):] {
		if head.GetId() != "" && !request.GetDryRun() {
			return hpcv1.Refuse(hpcv1.Reason_REASON_UNSAFE_CHANGE, "head.count must keep room for %s until it is removed", head.GetName())
		}
	}
	if cluster.Heads = cluster.GetHeads()[:min(len(names), len(cluster.GetHeads()))]; len(cluster.GetHeads()) > 0 &&
		!slices.ContainsFunc(cluster.GetHeads(), func(head *hpcv1.HeadRecord) bool { return head.GetId() != "" }) {
		return hpcv1.Refuse(hpcv1.Reason_REASON_UNSAFE_CHANGE, "head.count would leave no head; first let one join as %s", spec.HeadName)
	}
	for _, slot := range request.GetSeed().GetSlots() {
		planned := &hpcv1.HeadRecord{Name: slot.GetHost().GetName(), Address: slot.GetHost().GetAddress(), TokenHash: slot.GetTokenHash()}
		if at := slices.Index(names, planned.GetName()); at == len(cluster.GetHeads()) {
			cluster.Heads = append(cluster.Heads, planned)
		} else if at > 0 && at < len(cluster.GetHeads()) && !bytes.Equal(cluster.GetHeads()[at].GetTokenHash(), planned.GetTokenHash()) {
			cluster.Heads[at] = planned
		}
	}
	return planSharedState(cluster, file)
}

// planSharedState never moves Slurm's state off a share again, so a cluster can go back to one head and forth.
func planSharedState(cluster *hpcv1.ClusterRecord, file *spec.Cluster) error {
	switch now, wanted := filepath.Dir(cluster.GetSharedState()), file.SharedState(); {
	case cluster.GetSharedState() == "" && wanted != "":
		// Two clusters on one share may be called the same.
		id := sha256.Sum256(cluster.GetServerKeys().GetLoginSeed())
		cluster.SharedState = fmt.Sprintf("%s/%s-%x", wanted, file.Name, id[:4])
	case cluster.GetSharedState() != "" && (wanted != "" && wanted != now || !file.OutlivesHeads(now)):
		return hpcv1.Refuse(hpcv1.Reason_REASON_UNSAFE_CHANGE, "Slurm's state is in %s, which must stay head.state and stay mounted on the heads", now)
	}
	return nil
}

func isPlanned(head *hpcv1.HeadRecord) bool {
	return head.GetId() == "" && len(head.GetTokenHash()) > 0 && !head.GetRemoved()
}

// offerPlaces keeps the tokens of planned heads good, and no others of a provisioner's.
func (s *State) offerPlaces(now time.Time) {
	for _, hash := range slices.Sorted(maps.Keys(s.tokens)) {
		if token := s.tokens[hash]; token.GetForHead() && token.GetNode() != "" && !bytes.Equal(s.HeadRecord(token.GetNode()).GetTokenHash(), token.GetHash()) {
			s.dropToken(token.GetHash())
		}
	}
	for _, head := range s.Cluster.GetHeads() {
		if isPlanned(head) {
			s.putToken(&hpcv1.TokenRecord{Hash: head.GetTokenHash(), ForHead: true, Node: head.GetName(), Expires: timestamppb.New(now.Add(slotTokenLifetime))})
		}
	}
}

func (s *State) vacantPlace() (string, error) {
	for _, name := range s.File.HeadNames() {
		if head := s.HeadRecord(name); head.GetId() == "" && !isPlanned(head) && s.File.HasStandbys() {
			return name, nil
		}
	}
	return "", hpcv1.Refuse(hpcv1.Reason_REASON_POOL_FULL,
		"there is no room for another head; raise head.count and run 'hpcagent apply -f FILE', or 'hpcagent node replace' one that is lost")
}

func (s *State) joinHead(token *hpcv1.TokenRecord, join *hpcv1.JoinCommand, now time.Time) (err error) {
	if token.GetNode() == "" {
		if token.Node, err = s.vacantPlace(); err != nil {
			return err
		}
	}
	if err := s.checkAddress(token.GetNode(), join.GetAddress()); err != nil {
		return err
	}
	s.putToken(token)
	seated := &hpcv1.HeadRecord{
		Name: token.GetNode(), Address: join.GetAddress(), Id: join.GetHeadId(),
		PublicKey: join.GetPublicKey(), TokenHash: token.GetHash(), SshHostKey: join.GetSshHostKey(),
	}
	cluster := proto.CloneOf(s.Cluster)
	if at := slices.Index(s.File.HeadNames(), seated.GetName()); at < len(cluster.GetHeads()) {
		cluster.Heads[at] = seated
	} else {
		cluster.Heads = append(cluster.Heads, seated)
	}
	if seated.GetName() == spec.HeadName {
		cluster.HeadPrefix = fmt.Sprint(seated.GetAddress(), "/", s.Head.Bits())
	}
	s.audit(now, seated.GetName(), "joined as a head from %s", seated.GetAddress())
	return s.putCluster(cluster)
}

// vacatePlaces starts a new epoch, by which a removed head that boots again finds that it is out of date.
func (s *State) vacatePlaces(request *hpcv1.RemoveNodesRequest, now time.Time) {
	for at, head := range s.Cluster.GetHeads() {
		if head.GetId() == "" || !slices.Contains(request.GetNames(), head.GetName()) {
			continue
		}
		if len(head.GetTokenHash()) > 0 {
			s.dropToken(head.GetTokenHash())
		}
		s.editCluster(func(cluster *hpcv1.ClusterRecord) {
			cluster.Heads[at] = &hpcv1.HeadRecord{Name: head.GetName(), Address: head.GetAddress(), TokenHash: head.GetTokenHash(), Removed: true}
			cluster.Epoch++
		})
		s.audit(now, request.GetActor(), "removed %s at %s from the heads", head.GetName(), head.GetAddress())
	}
}

// putFiles adds to the files that all heads have. The cloud's credentials go once no head needs them.
func (s *State) putFiles(added *hpcv1.HeadFiles) {
	next := &hpcv1.HeadFiles{Contents: map[string][]byte{}}
	maps.Copy(next.GetContents(), s.Files.GetContents())
	maps.Copy(next.GetContents(), added.GetContents())
	if !s.File.ScalesFromHead() {
		delete(next.GetContents(), filepath.Base(hpcv1.AutoscalerEnvironment))
	}
	if !maps.EqualFunc(next.GetContents(), s.Files.GetContents(), bytes.Equal) {
		s.Files = next
		s.record(filesBucket, onlyKey, next)
	}
}
