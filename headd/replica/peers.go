package replica

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

const (
	raftProtocol  = "raft"
	dialTimeLimit = time.Second
)

// The kernel finds a dead head within seconds, on connections that are otherwise silent.
var probes = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 3}

// peers is the one port between heads. The TLS handshake says who calls, and for what.
type peers struct {
	net.Listener
	seat   *hpcv1.Seat
	config *tls.Config
	// The connections that are for Raft, until closed is.
	forRaft chan net.Conn
	closed  context.Context
	close   context.CancelFunc
}

func addressOf(host string) raft.ServerAddress {
	return raft.ServerAddress(net.JoinHostPort(host, strconv.Itoa(hpcv1.PeerPort)))
}

func listenToPeers(config Config) (*peers, error) {
	secured, err := trust.PeerConfig(config.Seat.GetSecret())
	if err != nil {
		return nil, err
	}
	listener, err := config.Listen()
	if err != nil {
		return nil, err
	}
	secured.NextProtos = append([]string{raftProtocol}, config.Protocols...)
	p := &peers{Listener: listener, seat: config.Seat, config: secured, forRaft: make(chan net.Conn)}
	p.closed, p.close = context.WithCancel(context.Background())
	go func() {
		for p.closed.Err() == nil {
			if socket, err := listener.Accept(); err == nil {
				go p.sort(tls.Server(socket, secured), config.Visit)
			} else {
				time.Sleep(dialTimeLimit / 10)
			}
		}
	}()
	return p, nil
}

func (p *peers) sort(connection *tls.Conn, visit Visit) {
	ctx, cancel := context.WithTimeout(p.closed, 10*time.Second)
	defer cancel()
	if connection.HandshakeContext(ctx) != nil {
		_ = connection.Close()
	} else if state := connection.ConnectionState(); state.NegotiatedProtocol != raftProtocol {
		visit(connection, state.NegotiatedProtocol, state.ServerName)
	} else {
		select {
		case p.forRaft <- connection:
		case <-ctx.Done():
			_ = connection.Close()
		}
	}
}

func (p *peers) dial(ctx context.Context, address raft.ServerAddress, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeLimit)
	defer cancel()
	config := p.config.Clone()
	config.ServerName, config.NextProtos = p.seat.GetId(), []string{protocol}
	dialer := &net.Dialer{KeepAliveConfig: probes, LocalAddr: &net.TCPAddr{IP: net.ParseIP(p.seat.GetAddress())}}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", string(address))
}

// Welcome tells a visitor that this head leads. Any other hangs up.
func Welcome(connection net.Conn) error {
	_, err := connection.Write([]byte{0})
	return err
}

func (p *peers) dialLeader(ctx context.Context, address raft.ServerAddress, protocol string) net.Conn {
	connection, err := p.dial(ctx, address, protocol)
	if err != nil {
		return nil
	}
	// A deadline fails only on a closed connection, and then so does the read.
	_ = connection.SetReadDeadline(time.Now().Add(dialTimeLimit))
	if _, err := io.ReadFull(connection, []byte{0}); err != nil {
		_ = connection.Close()
		return nil
	}
	_ = connection.SetReadDeadline(time.Time{})
	return connection
}

// Dial implements raft.StreamLayer.
func (p *peers) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return p.dial(p.closed, address, raftProtocol)
}

// Accept implements raft.StreamLayer.
func (p *peers) Accept() (net.Conn, error) {
	select {
	case connection := <-p.forRaft:
		return connection, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close implements raft.StreamLayer.
func (p *peers) Close() error {
	p.close()
	return p.Listener.Close()
}
