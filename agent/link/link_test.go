package link

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"

	"hpcagent/proto/hpcv1"
)

// blackHole takes whatever is sent and never answers, like a path that drops all packets.
type blackHole struct {
	hpcv1.NodeServiceClient
	grpc.ClientStream
	ctx context.Context
}

func (blackHole) Sync(ctx context.Context, _ ...grpc.CallOption) (hpcv1.NodeService_SyncClient, error) {
	return blackHole{ctx: ctx}, nil
}

func (blackHole) Send(*hpcv1.SyncRequest) error { return nil }

func (b blackHole) Recv() (*hpcv1.SyncResponse, error) {
	<-b.ctx.Done()
	return nil, b.ctx.Err()
}

type quietAgent struct{ Agent }

func (quietAgent) Report() *hpcv1.SyncRequest     { return &hpcv1.SyncRequest{} }
func (quietAgent) ReportChanged() <-chan struct{} { return nil }

func TestASilentStreamIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		assert.ErrorIs(t, (&Link{Agent: quietAgent{}}).sync(t.Context(), blackHole{}), errSilent)
		assert.Equal(t, 3*hpcv1.Heartbeat, time.Since(began))
	})
}
