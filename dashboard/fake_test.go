package dashboard_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/dashboard"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	patience = time.Minute
	glance   = 25 * time.Millisecond

	ready   = hpcv1.MemberState_MEMBER_STATE_READY
	failed  = hpcv1.MemberState_MEMBER_STATE_FAILED
	offline = hpcv1.MemberState_MEMBER_STATE_OFFLINE
)

// fakeHead is a head daemon. Once it serves, its fields are set only through change.
type fakeHead struct {
	hpcv1.UnimplementedAdminServiceServer
	mu      sync.Mutex
	changed chan struct{}

	status *hpcv1.Status
	// Nil while Slurm is away.
	queue      *hpcv1.Queue
	timelines  map[string]*hpcv1.Timeline
	events     []*hpcv1.Event
	down       bool
	queueAsked int
}

// newHead has the head itself and a pool named compute, all ready.
func newHead(nodes int) *fakeHead {
	head := &fakeHead{
		changed: make(chan struct{}), queue: &hpcv1.Queue{}, timelines: map[string]*hpcv1.Timeline{},
		status: &hpcv1.Status{Cluster: "demo", Members: []*hpcv1.Member{{Host: &hpcv1.Host{Name: spec.HeadName}, State: ready}}},
	}
	head.addPool("compute", nodes)
	return head
}

func (h *fakeHead) addPool(name string, nodes int) {
	h.status.Pools = append(h.status.Pools, &hpcv1.Pool{Name: name, Count: uint32(nodes)})
	for i := range nodes {
		n := len(h.status.GetMembers())
		h.status.Members = append(h.status.Members, &hpcv1.Member{
			Host: &hpcv1.Host{Name: spec.NodeName(name, i+1), Address: fmt.Sprintf("10.0.%d.%d", n/256, n%256)},
			Pool: name, State: ready, Measured: &hpcv1.Shape{Cpus: 64, MemoryMib: 256 << 10},
		})
	}
}

// set takes places among the members, which for the first pool are its nodes' numbers.
func (h *fakeHead) set(state hpcv1.MemberState, reason string, places ...int) {
	for _, place := range places {
		member := h.status.GetMembers()[place]
		member.State, member.Reason = state, reason
	}
}

func (h *fakeHead) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *fakeHead) timesAsked() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.queueAsked
}

func (h *fakeHead) WatchStatus(_ *hpcv1.WatchStatusRequest, stream hpcv1.AdminService_WatchStatusServer) error {
	for {
		h.mu.Lock()
		now, down, changed := proto.CloneOf(h.status), h.down, h.changed
		h.mu.Unlock()
		if down {
			return status.Error(codes.Internal, "the daemon is restarting")
		}
		if err := stream.Send(&hpcv1.WatchStatusResponse{Status: now}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (h *fakeHead) Ask(_ context.Context, request *hpcv1.AskRequest) (*hpcv1.AskResponse, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	response := &hpcv1.AskResponse{}
	for _, name := range request.GetNames() {
		answer := &hpcv1.Answer{Name: name, Kind: &hpcv1.Answer_Trouble{Trouble: "its agent is not connected"}}
		switch task := request.GetTask(); {
		case task.GetQueue() != nil && name == "":
			h.queueAsked++
			if answer.Kind = (&hpcv1.Answer_Queue{Queue: h.queue}); h.queue == nil {
				answer.Kind = &hpcv1.Answer_Trouble{Trouble: "slurmctld does not answer"}
			}
		case task.GetTimeline() != nil && h.timelines[name] != nil:
			answer.Kind = &hpcv1.Answer_Timeline{Timeline: h.timelines[name]}
		}
		response.Answers = append(response.Answers, answer)
	}
	return proto.CloneOf(response), nil
}

func (h *fakeHead) ReadEvents(context.Context, *hpcv1.ReadEventsRequest) (*hpcv1.ReadEventsResponse, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return proto.CloneOf(&hpcv1.ReadEventsResponse{Events: h.events}), nil
}

func (h *fakeHead) listen(t *testing.T) dashboard.Connect {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	hpcv1.RegisterAdminServiceServer(server, h)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return func(use func(*grpc.ClientConn) error) error {
		connection, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return err
		}
		defer connection.Close()
		return use(connection)
	}
}

// serve runs a dashboard until stop is called or the test ends.
func (h *fakeHead) serve(t *testing.T) (url string, stop func()) {
	t.Helper()
	connect := h.listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	announced, ended := make(chan string, 1), make(chan error, 1)
	go func() { ended <- dashboard.Serve(ctx, 0, connect, func(url string) { announced <- url }) }()
	select {
	case url = <-announced:
	case err := <-ended:
		require.FailNow(t, "the dashboard ended", "%v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		require.ErrorIs(t, <-ended, context.Canceled)
	})
	t.Cleanup(stop)
	return url, stop
}

func at(seconds int) *timestamppb.Timestamp {
	return timestamppb.New(time.Date(2026, time.March, 2, 9, 0, seconds, 0, time.UTC))
}
