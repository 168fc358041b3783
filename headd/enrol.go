package headd

import (
	"context"
	"time"

	"golang.org/x/crypto/ssh"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/trust"
)

type nodeService struct {
	hpcv1.UnimplementedNodeServiceServer
	*Daemon
}

func checkProtocol(protocol uint32) error {
	if protocol == hpcv1.Protocol {
		return nil
	}
	return hpcv1.Refuse(hpcv1.Reason_REASON_PROTOCOL,
		"the node speaks protocol %d and the head %d; install the head's version of hpcagent", protocol, hpcv1.Protocol)
}

func (s nodeService) Join(ctx context.Context, request *hpcv1.JoinRequest) (*hpcv1.JoinResponse, error) {
	who, hash, now := callerOf(ctx), trust.HashSecret(request.GetSecret()), time.Now()
	var token *hpcv1.TokenRecord
	var err error
	// A bad token is turned away here, without a place in the store's queue.
	s.store.View(func(state *store.State) {
		token = state.Token(hash)
		_, err = state.CheckToken(hash, who.key, now)
	})
	if err == nil && token.GetForHead() {
		err = s.found()
	}
	if err == nil {
		err = s.join(who, request, hash, now)
	}
	if err != nil {
		if token != nil && hpcv1.ReasonOf(err) != hpcv1.Reason_REASON_UNSPECIFIED {
			s.roster.refused(hash, who.address, err)
			s.config.Log.Warn("refused a join", "from", who.address, "cause", err)
		}
		return nil, err
	}
	var head *hpcv1.HeadRecord
	s.store.View(func(state *store.State) { who.node, head = state.NodeWithKey(who.key), state.HeadWithKey(who.key) })
	if head != nil {
		seat := &hpcv1.Seat{Name: head.GetName(), Address: head.GetAddress(), Id: head.GetId(), Secret: s.heads.group.Load().Seat().GetSecret()}
		return &hpcv1.JoinResponse{Name: head.GetName(), Seat: seat}, s.alignHeads()
	}
	s.config.Log.Info("joined", "node", who.node.GetHost().GetName(), "address", who.address)
	s.events.note(hpcv1.EventKind_EVENT_KIND_JOIN, who.name(), "joined from "+who.address)
	authority := s.authority.Load()
	certificate, err := authority.CertifyNode(who.node, now)
	return &hpcv1.JoinResponse{Name: who.node.GetHost().GetName(), Certificate: certificate, Authority: authority.Certificate.Raw}, err
}

func (s nodeService) join(who caller, request *hpcv1.JoinRequest, hash []byte, now time.Time) error {
	if who.key == nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "a node's key must be Ed25519")
	}
	if err := checkProtocol(request.GetProtocol()); err != nil {
		return err
	}
	if err := trust.CheckClock(request.GetTime().AsTime(), now); err != nil {
		return err
	}
	return s.store.Apply(&hpcv1.Command{Time: timestamppb.New(now), Change: &hpcv1.Command_Join{Join: &hpcv1.JoinCommand{
		TokenHash: hash, PublicKey: who.key, Address: who.address, HeadId: newHeadID(),
		Measured: request.GetMeasured(), SshHostKey: bareKey(request.GetSshHostKey()),
	}}})
}

// bareKey keeps the key alone, as it ends up in the admin's known_hosts.
func bareKey(line string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return ""
	}
	return login.KeyLine(key)
}

func (s nodeService) Renew(ctx context.Context, _ *hpcv1.RenewRequest) (*hpcv1.RenewResponse, error) {
	authority := s.authority.Load()
	certificate, err := authority.CertifyNode(callerOf(ctx).node, time.Now())
	return &hpcv1.RenewResponse{Certificate: certificate, Authority: authority.Certificate.Raw}, err
}
