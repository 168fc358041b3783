package hpcv1

import (
	"cmp"
	"context"

	"google.golang.org/grpc"
)

// MaxResponse holds the largest status, desired state or list of hosts that the cluster file's limits allow.
const MaxResponse = 64 << 20

// WatchStatus passes the cluster's status to see, now and when it changes, until see returns false.
func WatchStatus(ctx context.Context, head grpc.ClientConnInterface, see func(*Status) bool) error {
	return watch(ctx, head, &WatchStatusRequest{}, see)
}

// WatchTroubled is WatchStatus without the nodes that are ready.
func WatchTroubled(ctx context.Context, head grpc.ClientConnInterface, see func(*Status) bool) error {
	return watch(ctx, head, &WatchStatusRequest{TroubledOnly: true}, see)
}

func watch(ctx context.Context, head grpc.ClientConnInterface, request *WatchStatusRequest, see func(*Status) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := NewAdminServiceClient(head).WatchStatus(ctx, request)
	for err == nil {
		var response *WatchStatusResponse
		if response, err = stream.Recv(); err == nil && !see(response.GetStatus()) {
			return nil
		}
	}
	return cmp.Or(context.Cause(ctx), Plain(err))
}
