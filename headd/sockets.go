package headd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/local"
	"google.golang.org/grpc/keepalive"

	"hpcagent/headd/replica"
	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

// What a head calls the socket whose connection it passes on to the leader.
const adminProtocol, powerProtocol = "admin", "power"

var roleOf = map[string]role{adminProtocol: localRoot, powerProtocol: slurmUser}

const (
	// A caller waits through an election, and notices none.
	electionPatience = 5 * time.Second
	electionPoll     = 25 * time.Millisecond
)

// listenLocally serves root on one socket and Slurm's user on another.
func (d *Daemon) listenLocally() error {
	// The folder, not the socket, keeps others out, so there is no moment at which it is open.
	admin, err := listenAt(d.config.AdminSocket, 0o700)
	if err != nil {
		return err
	}
	power, err := listenAt(d.config.PowerSocket, 0o755)
	if err != nil {
		return errors.Join(err, admin.Close())
	}
	server := d.newServer(grpc.Creds(local.NewCredentials()), grpc.MaxRecvMsgSize(hpcv1.MaxResponse),
		// An autoscaler on a laptop that was closed must not keep the next one out.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}))
	d.closeLocal = func() { _, _ = admin.Close(), power.Close(); server.Stop() }
	d.serve(func() error { return server.Serve(d.lobby) })
	go d.receive(admin, adminProtocol)
	go d.receive(slurmListener{power, d}, powerProtocol)
	return nil
}

func listenAt(socket string, folderMode fs.FileMode) (net.Listener, error) {
	folder := filepath.Dir(socket)
	if err := errors.Join(os.MkdirAll(folder, folderMode), os.Chmod(folder, folderMode), os.RemoveAll(socket)); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", socket)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(socket, 0o666)
}

func (d *Daemon) receive(socket net.Listener, protocol string) {
	for d.running.Err() == nil {
		if connection, err := socket.Accept(); err == nil {
			go d.route(connection, protocol)
		} else {
			time.Sleep(electionPoll)
		}
	}
}

// route takes a connection to whichever head leads. So agents and commands on any head need not know which that is.
func (d *Daemon) route(connection net.Conn, protocol string) {
	own := visitor{role: roleOf[protocol], head: d.heads.name}
	for until := time.Now().Add(electionPatience); time.Now().Before(until) && d.running.Err() == nil; time.Sleep(electionPoll) {
		reign := d.heads.reign.Load()
		if reign.ours {
			d.lobby.admit(reign, connection, own)
			return
		}
		if leader := d.heads.group.Load().DialLeader(reign, protocol); leader != nil {
			splice(reign, connection, leader)
			return
		}
	}
	// It is told that none does, and must then ask anew.
	briefly, cancel := context.WithCancel(d.heads.reign.Load())
	time.AfterFunc(electionPatience, cancel)
	d.lobby.admit(briefly, connection, own)
}

func splice(ctx context.Context, one, other net.Conn) {
	hangUp := func() { _, _ = one.Close(), other.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	go func() { _, _ = io.Copy(one, other); hangUp() }()
	_, _ = io.Copy(other, one)
	hangUp()
}

// receiveFromHead takes a connection that another head passes on. One that was removed is let in as a stranger, to be told so.
func (d *Daemon) receiveFromHead(connection net.Conn, protocol, id string) {
	reign, guest := d.heads.reign.Load(), visitor{role: stranger, id: id}
	if !reign.ours || replica.Welcome(connection) != nil {
		_ = connection.Close()
		return
	}
	d.store.View(func(state *store.State) {
		if head := state.FindHead(func(head *hpcv1.HeadRecord) bool { return id != "" && head.GetId() == id }); head != nil {
			guest.role, guest.head = roleOf[protocol], head.GetName()
		}
	})
	d.lobby.admit(reign, connection, guest)
}

// visitor is who is at the other end of a connection to a socket, on this head or another. gRPC carries it as an address.
type visitor struct {
	role role
	head string
	// Empty on this head.
	id string
}

func (visitor) Network() string  { return "unix" }
func (v visitor) String() string { return v.head }

type visit struct {
	net.Conn
	visitor
	lobby *lobby
	// keep calls off the closing at the end of the reign.
	keep func() bool
}

func (v *visit) LocalAddr() net.Addr  { return v.visitor }
func (v *visit) RemoteAddr() net.Addr { return v.visitor }

func (v *visit) Close() error {
	v.keep()
	v.lobby.visits.Delete(v)
	return v.Conn.Close()
}

// lobby is the listener through which those connections reach gRPC.
type lobby struct {
	closed   <-chan struct{}
	arrivals chan net.Conn
	visits   sync.Map
}

// admit serves the connection until ctx ends.
func (l *lobby) admit(ctx context.Context, connection net.Conn, who visitor) {
	arrival := &visit{Conn: connection, visitor: who, lobby: l, keep: context.AfterFunc(ctx, func() { _ = connection.Close() })}
	l.visits.Store(arrival, who.id)
	select {
	case l.arrivals <- arrival:
	case <-l.closed:
		_ = arrival.Close()
	}
}

// expel hangs up on the head with that id.
func (l *lobby) expel(id string) {
	for key, from := range l.visits.Range {
		if guest, _ := key.(*visit); from == id {
			go func() { _ = guest.Close() }()
		}
	}
}

func (l *lobby) Accept() (net.Conn, error) {
	select {
	case arrival := <-l.arrivals:
		return arrival, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (*lobby) Close() error   { return nil }
func (*lobby) Addr() net.Addr { return visitor{} }
