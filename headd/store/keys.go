package store

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
)

func (s *State) changeKeys(command *hpcv1.ChangeKeysCommand, now time.Time) error {
	request, fresh, keys := command.GetRequest(), command.GetFresh(), proto.CloneOf(s.Cluster.GetKeys())
	if request.GetVersion() != keys.GetVersion() {
		return hpcv1.Refuse(hpcv1.Reason_REASON_OUTDATED_KEYS, "the keys have changed meanwhile")
	}
	switchAt, switched := timestamppb.New(now.Add(request.GetLead().AsDuration())), keys.GetMungeSwitch() != nil
	switch step := request.GetStep(); {
	case step == hpcv1.KeyStep_KEY_STEP_STAGE_MUNGE:
		finishMunge(keys)
		keys.NextMunge = fresh.GetMunge()
	case step == hpcv1.KeyStep_KEY_STEP_SWITCH_MUNGE && len(keys.GetNextMunge()) > 0 && !switched:
		keys.MungeSwitch = switchAt
		s.audit(now, request.GetActor(), "replaced the munge key")
	case step == hpcv1.KeyStep_KEY_STEP_STAGE_EARLIER_MUNGE && switched:
		keys.Munge, keys.NextMunge, keys.MungeSwitch = keys.GetNextMunge(), keys.GetMunge(), nil
	case step == hpcv1.KeyStep_KEY_STEP_UNDO_MUNGE && len(keys.GetNextMunge()) > 0 && !switched:
		keys.MungeSwitch = switchAt
		s.audit(now, request.GetActor(), "went back to the munge key from before")
	case step == hpcv1.KeyStep_KEY_STEP_FINISH_MUNGE:
		finishMunge(keys)
	case step == hpcv1.KeyStep_KEY_STEP_REPLACE_AUTHORITY:
		keys.AuthorityKey, keys.Authority, keys.Vouchers = fresh.GetAuthorityKey(), fresh.GetAuthority(), fresh.GetVouchers()
		s.audit(now, request.GetActor(), "replaced the certificate authority")
	default:
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "%v is out of turn", step)
	}
	keys.Version++
	s.editCluster(func(cluster *hpcv1.ClusterRecord) { cluster.Keys = keys })
	return nil
}

func finishMunge(keys *hpcv1.Keys) {
	if keys.GetMungeSwitch() != nil {
		keys.Munge = keys.GetNextMunge()
	}
	keys.NextMunge, keys.MungeSwitch = nil, nil
}

func (s *State) order(request *hpcv1.OrderRequest, now time.Time) {
	if request.GetEvent() != "" {
		s.audit(now, request.GetActor(), "%s", request.GetEvent())
	}
	if request.GetOrders() != nil {
		s.editCluster(func(cluster *hpcv1.ClusterRecord) { cluster.Orders = request.GetOrders() })
	}
}

// restored voids what may have leaked or lapsed since the backup: the tokens that were not spent, and the munge key.
func (s *State) restored(command *hpcv1.ConfigureCommand, now time.Time) {
	for hash, token := range s.tokens {
		if len(s.holderOf(token)) == 0 {
			s.dropToken([]byte(hash))
		}
	}
	s.editCluster(func(cluster *hpcv1.ClusterRecord) {
		finishMunge(cluster.GetKeys())
		// A provisioner says itself which nodes there are. The binaries of an upgrade are not in a backup.
		cluster.Keys.Munge, cluster.Holding, cluster.Orders = command.GetKeys().GetMunge(), !s.File.Provisioned(), nil
		// The nodes have lists from a time that this store does not know, so the number must be new to all.
		cluster.Epoch = uint32(now.Unix())
	})
	if s.Controller.GetInCharge() != "" {
		s.Controller = proto.CloneOf(s.Controller)
		s.Controller.InCharge, s.Controller.Deposed = "", nil
		s.record(controllerBucket, onlyKey, s.Controller)
	}
	s.audit(now, command.GetRequest().GetActor(), "restored the head from a backup")
}
