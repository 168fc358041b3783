package headd

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

type role int

const (
	// A key that the ledger does not know.
	stranger role = iota
	// A recorded key without a good certificate.
	lapsedNode
	// A recorded key with a good certificate for its name and incarnation.
	certifiedNode
	// Anyone on the admin socket: an admin, or the head's own agent.
	localRoot
	// Anyone whom the socket for Slurm lets in.
	slurmUser
)

// access says who may call what. A method that is missing here is refused to all.
var access = map[string][]role{
	hpcv1.NodeService_Join_FullMethodName:            {stranger, lapsedNode, certifiedNode},
	hpcv1.NodeService_Renew_FullMethodName:           {lapsedNode, certifiedNode},
	hpcv1.NodeService_Sync_FullMethodName:            {certifiedNode, localRoot},
	hpcv1.NodeService_Reply_FullMethodName:           {certifiedNode, localRoot},
	grpc_health_v1.Health_Check_FullMethodName:       {localRoot},
	grpc_health_v1.Health_List_FullMethodName:        {localRoot},
	grpc_health_v1.Health_Watch_FullMethodName:       {localRoot},
	hpcv1.AdminService_Ask_FullMethodName:            {localRoot},
	hpcv1.AdminService_ReadEvents_FullMethodName:     {localRoot},
	hpcv1.AdminService_Configure_FullMethodName:      {localRoot},
	hpcv1.AdminService_CreateToken_FullMethodName:    {localRoot},
	hpcv1.AdminService_WatchStatus_FullMethodName:    {localRoot},
	hpcv1.AdminService_GetCredentials_FullMethodName: {localRoot},
	hpcv1.AdminService_SetCredentials_FullMethodName: {localRoot},
	hpcv1.AdminService_Rotate_FullMethodName:         {localRoot},
	hpcv1.AdminService_ReadAudit_FullMethodName:      {localRoot},
	hpcv1.AdminService_GetFile_FullMethodName:        {localRoot},
	hpcv1.AdminService_ChangeKeys_FullMethodName:     {localRoot},
	hpcv1.AdminService_RemoveNodes_FullMethodName:    {localRoot},
	hpcv1.AdminService_Order_FullMethodName:          {localRoot},
	hpcv1.AdminService_Snapshot_FullMethodName:       {localRoot},
	hpcv1.AdminService_Release_FullMethodName:        {localRoot},
	hpcv1.AdminService_WatchFleet_FullMethodName:     {localRoot},
	hpcv1.AdminService_Scale_FullMethodName:          {localRoot},
	hpcv1.AdminService_GetBlueprint_FullMethodName:   {localRoot},
	hpcv1.AdminService_TakeTurn_FullMethodName:       {localRoot},
	hpcv1.AdminService_ShareFiles_FullMethodName:     {localRoot},
	hpcv1.AdminService_ConfirmGone_FullMethodName:    {localRoot},
	hpcv1.PowerService_Resume_FullMethodName:         {slurmUser},
	hpcv1.PowerService_Suspend_FullMethodName:        {slurmUser},
	hpcv1.PowerService_Await_FullMethodName:          {slurmUser},
}

// These are answered by a head that does not lead, too.
var withoutLeader = []string{hpcv1.AdminService_ConfirmGone_FullMethodName, grpc_health_v1.Health_Check_FullMethodName}

// caller is who made a call. On a Unix socket it has only a role, and the head that the socket is on.
type caller struct {
	role    role
	head    string
	key     ed25519.PublicKey
	address string
	node    *hpcv1.NodeRecord
}

// name is that of the machine whose agent calls.
func (c caller) name() string { return cmp.Or(c.node.GetHost().GetName(), c.head) }

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	who, _ := ctx.Value(callerKey{}).(caller)
	return who
}

func (d *Daemon) identify(from *peer.Peer) caller {
	if guest, ok := from.LocalAddr.(visitor); ok {
		return caller{role: guest.role, head: guest.head}
	}
	secured, _ := from.AuthInfo.(credentials.TLSInfo)
	certificate := secured.State.PeerCertificates[0] // the handshake requires one
	who := caller{key: trust.KeyOf(certificate)}
	who.address, _, _ = net.SplitHostPort(from.Addr.String())
	d.store.View(func(state *store.State) { who.node = state.NodeWithKey(who.key) })
	switch {
	case who.node == nil:
		who.role = stranger
	case d.authority.Load().Certifies(certificate, who.node, time.Now()):
		who.role = certifiedNode
	default:
		who.role = lapsedNode
	}
	return who
}

func (d *Daemon) admit(ctx context.Context, method string) (context.Context, error) {
	from, _ := peer.FromContext(ctx)
	who := d.identify(from)
	switch {
	case !d.leads() && who.head == "":
		return nil, status.Error(codes.Unavailable, "this head no longer leads")
	case !d.leads() && !slices.Contains(withoutLeader, method):
		return nil, d.errNoLeader()
	case who.role == stranger && who.key == nil && from.LocalAddr.Network() == "unix":
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_NOT_ALLOWED, "this machine was removed from the heads")
	case slices.Contains(access[method], who.role):
		return context.WithValue(ctx, callerKey{}, who), d.checkTurn(ctx)
	case who.role == lapsedNode && slices.Contains(access[method], certifiedNode):
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_CERTIFICATE_LAPSED, "the node's certificate has lapsed")
	case who.role == stranger && slices.Contains(access[method], certifiedNode):
		return nil, errRemoved
	default:
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_NOT_ALLOWED, "the head does not let this key call %s", method)
	}
}

func (d *Daemon) guardCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, err := d.admit(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (d *Daemon) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx, err := d.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	return handle(service, admittedStream{stream, ctx})
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }
