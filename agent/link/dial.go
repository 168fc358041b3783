// Package link is an agent's connection to the head: joining, staying connected and renewing its certificate.
package link

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/local"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// ErrUnreachable is wrapped by errors that come from the network and not from the head.
var ErrUnreachable = errors.New("cannot reach the head")

const (
	connectTimeLimit = 5 * time.Second
	callTimeLimit    = time.Minute
)

// DialAdmin connects to the head daemon's socket on this machine.
func DialAdmin(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(local.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(hpcv1.MaxResponse)))
}

// withHead runs use on a new connection to the head that leads, which is the only one that listens.
func withHead(identity *hpcv1.Identity, pin trust.Pin, vigil *vigil, use func(hpcv1.NodeServiceClient) error) error {
	// gRPC turns the cause of a failed connection into text, so it is kept here too.
	var cause atomic.Pointer[error]
	config, err := trust.ClientConfig(identity.GetKey(), identity.GetCertificate(), pin, func(err error) { cause.Store(&err) })
	if err != nil {
		return err
	}
	dialer := net.Dialer{Timeout: connectTimeLimit, KeepAlive: -1, LocalAddr: &net.TCPAddr{IP: net.ParseIP(identity.GetAddress())}}
	head := strings.Join(identity.GetHeads(), " or ")
	// gRPC tries them in turn, a moment apart, and keeps the first that answers.
	heads, state := manual.NewBuilderWithScheme("heads"), resolver.State{}
	for _, address := range identity.GetHeads() {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
	}
	heads.InitialState(state)
	connection, err := grpc.NewClient("heads:///head", grpc.WithResolvers(heads),
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: hpcv1.KeepaliveInterval, Timeout: hpcv1.KeepaliveTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(hpcv1.MaxResponse)),
		grpc.WithStaticStreamWindowSize(hpcv1.Window), grpc.WithStaticConnWindowSize(hpcv1.Window),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			socket, err := dialer.DialContext(ctx, "tcp", address)
			if failure, ok := errors.AsType[*net.OpError](err); ok {
				cause.CompareAndSwap(nil, new(fmt.Errorf("%w at %s: %w", ErrUnreachable, head, failure.Err)))
			}
			vigil.add(socket)
			return socket, err
		}),
	)
	if err != nil {
		return err
	}
	defer connection.Close()
	switch err := use(hpcv1.NewNodeServiceClient(connection)); {
	case err != nil && cause.Load() != nil && connection.GetState() == connectivity.TransientFailure:
		return *cause.Load()
	case status.Code(err) == codes.Unavailable || status.Code(err) == codes.DeadlineExceeded:
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, head, hpcv1.Plain(err))
	default:
		return hpcv1.Plain(err)
	}
}

// AuthorityPin is what a node trusts once it has joined.
func AuthorityPin(identity *hpcv1.Identity) (trust.Pin, error) {
	authority, err := x509.ParseCertificate(identity.GetAuthority())
	if err != nil {
		return trust.Pin{}, fmt.Errorf("read the head's certificate: %w", err)
	}
	return trust.PinOf(trust.KeyOf(authority)), nil
}
