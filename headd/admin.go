package headd

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

const (
	maxTokenLifetime = 7 * 24 * time.Hour
	// Watchers get at most one status in this time, however fast things change.
	statusPause = 20 * time.Millisecond
)

type adminService struct {
	hpcv1.UnimplementedAdminServiceServer
	*Daemon
}

func (s adminService) Configure(ctx context.Context, request *hpcv1.ConfigureRequest) (*hpcv1.ConfigureResponse, error) {
	if err := s.checkVault(ctx, request); err != nil {
		return nil, err
	}
	now := time.Now()
	keys, err := trust.NewKeys(request.GetSeed().GetEnrolmentKey(), now)
	if err != nil {
		return nil, err
	}
	if seed := request.GetSeed(); seed != nil {
		seed.EnrolmentKey = nil
	}
	configure := &hpcv1.ConfigureCommand{Request: request, Keys: keys, HeadId: s.ownID()}
	// Any of several heads may be asked, and the prefix is the first one's.
	if s.heads.group.Load() != nil && keys.GetEnrolmentKey() == nil {
		request.HeadPrefix = s.published.current().cluster.GetHeadPrefix()
	}
	if configure.ServerKeys, err = trust.NewServerKeys(spec.HeadName, now); err != nil {
		return nil, err
	}
	if err := s.store.Apply(&hpcv1.Command{Time: timestamppb.New(now), Change: &hpcv1.Command_Configure{Configure: configure}}); err != nil || request.GetDryRun() {
		return &hpcv1.ConfigureResponse{}, err
	}
	s.published.publish(s.store)
	if err := s.openPorts(); err != nil {
		return nil, err
	}
	pin := s.authority.Load().Pin()
	response := &hpcv1.ConfigureResponse{Revision: s.published.current().cluster.GetRevision(), Pin: pin[:]}
	if !s.published.current().file.Provisioned() {
		response.PasswordPlace, err = s.establishCredentials(ctx, request)
	}
	return response, err
}

func (s adminService) ReadAudit(context.Context, *hpcv1.ReadAuditRequest) (*hpcv1.ReadAuditResponse, error) {
	response := &hpcv1.ReadAuditResponse{}
	s.store.View(func(state *store.State) { response.Records = state.Audit })
	return response, nil
}

func (s adminService) CreateToken(_ context.Context, request *hpcv1.CreateTokenRequest) (*hpcv1.CreateTokenResponse, error) {
	lifetime, authority := request.GetLifetime().AsDuration(), s.authority.Load()
	if authority == nil {
		return nil, store.ErrNotConfigured
	}
	if lifetime <= 0 || lifetime > maxTokenLifetime {
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "a token's lifetime must be above 0 and at most %v", maxTokenLifetime)
	}
	view := s.published.current()
	token, now := trust.NewToken(view.head, authority.Pin(), view.furtherHeads()...), time.Now()
	record := &hpcv1.TokenRecord{ForHead: request.GetForHead(), Hash: trust.HashSecret(token.Secret), Pool: request.GetPool(), Expires: timestamppb.New(now.Add(lifetime))}
	if err := s.store.Apply(&hpcv1.Command{Time: timestamppb.New(now), Change: &hpcv1.Command_AddToken{AddToken: record}}); err != nil {
		return nil, err
	}
	return &hpcv1.CreateTokenResponse{Token: token.Reveal()}, nil
}

func (s adminService) WatchStatus(request *hpcv1.WatchStatusRequest, stream hpcv1.AdminService_WatchStatusServer) error {
	return s.watch(stream.Context(), func(view *view) error {
		return stream.Send(&hpcv1.WatchStatusResponse{Status: s.status(view, request.GetTroubledOnly())})
	})
}

// watch calls send now, and whenever the store or the roster has changed.
func (s adminService) watch(ctx context.Context, send func(*view) error) error {
	for {
		view, rosterChanged := s.published.current(), s.roster.changes()
		if view.cluster == nil {
			return store.ErrNotConfigured
		}
		if err := send(view); err != nil {
			return err
		}
		time.Sleep(statusPause + time.Duration(len(view.joined))*pausePerNode)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-view.outdated:
		case <-rosterChanged:
		}
	}
}

func (s adminService) status(view *view, troubledOnly bool) *hpcv1.Status {
	status := &hpcv1.Status{
		Cluster: view.file.Name, Revision: view.cluster.GetRevision(), Members: s.headMembers(view),
		FirstUser: view.file.Users[0].Name, Home: view.home().GetKind(), KeysVersion: view.cluster.GetKeys().GetVersion(),
		NoScheduler: !view.file.HasSlurm(),
	}
	if !troubledOnly {
		status.Fleet = s.fleet(view, true)
	}
	s.store.View(func(state *store.State) {
		for _, pool := range state.Cluster.GetPools() {
			status.Pools = append(status.Pools, &hpcv1.Pool{
				Name: pool.GetName(), Count: pool.GetCount(), Shape: pool.GetShape(), Role: pool.GetRole(), TimeLimit: pool.GetTimeLimit(), Scaling: pool.GetScaling(),
			})
			var hostKey string
			if pool.GetRole() == hpcv1.Role_ROLE_LOGIN {
				hostKey = login.NewKey(trust.LoginHostKey(state.Cluster.GetServerKeys(), pool.GetName())).Public()
			}
			for index := range int(pool.GetCount()) {
				node := state.Node(spec.NodeName(pool.GetName(), index+1))
				elastic := pool.IsElastic(index + 1)
				if node == nil || elastic && state.Lease(node.GetHost().GetName()).GetPhase() != hpcv1.LeasePhase_LEASE_PHASE_BOOTED {
					continue
				}
				member := &hpcv1.Member{
					Host: node.GetHost(), Pool: pool.GetName(), Role: pool.GetRole(), Declared: pool.GetShape(), SshHostKey: cmp.Or(hostKey, node.GetSshHostKey()),
					Elastic: elastic,
				}
				s.roster.describe(member, node, view.generation(node))
				if !troubledOnly || member.GetState() != hpcv1.MemberState_MEMBER_STATE_READY {
					status.Members = append(status.Members, member)
				}
			}
		}
	})
	return status
}
