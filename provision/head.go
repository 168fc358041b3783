package provision

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
)

const headBinary = "/var/lib/hpcagent/bin/hpcagent"

// headConnection is an SSH connection to the head, as the management user.
type headConnection struct {
	client *ssh.Client
	server login.Server
	actor  string
}

// sshServer accepts the key in a head's user-data only while that head is new.
func (c *Cluster) sshServer() login.Server {
	keys := []string{c.state.HostKey}
	if head := c.state.Machines[0]; head.isNew() && head.Secret != nil {
		keys = []string{c.state.throwawayKey().Public(), c.state.nextHostKey().Public()}
	}
	server := login.Server{Address: c.state.SSHAddress}
	for _, key := range keys {
		server.Fingerprints = append(server.Fingerprints, login.Fingerprint(key))
	}
	return server
}

func (c *Cluster) dialDoor(ctx context.Context, door door) (*headConnection, error) {
	if door.Address == "" {
		return nil, errNoHeadYet
	}
	client, actor, err := c.logIn(ctx, door.Server)
	switch {
	case errors.Is(err, login.ErrNoAnswer) && c.File.OnCloud():
		return nil, fmt.Errorf("%w; is this machine's public address in network.allowed_ips %v? If not, add it and run 'hpcagent up -f FILE'",
			err, c.File.Network.AllowedIPs)
	case errors.Is(err, login.ErrHostKey) && c.File.OnCloud() && !c.state.Machines[0].isNew():
		return nil, fmt.Errorf("%w; if another admin has made the head anew, get their 'hpcagent connect' line", err)
	case err != nil:
		return nil, err
	}
	return newHeadConnection(client, door.Server, actor), nil
}

var errNoHeadYet = errors.New("the head has not been made yet; run 'hpcagent up'")

func newHeadConnection(client *ssh.Client, server login.Server, actor string) *headConnection {
	head := &headConnection{client, server, actor}
	go head.closeWhenSilent()
	return head
}

// awaitHead tries until its first-boot script has run. Before that the head refuses, or shows a host key that is not accepted.
func (c *Cluster) awaitHead(ctx context.Context, limit time.Duration, failed func(error)) (*headConnection, error) {
	dial := c.dialHead
	if c.state.Machines[0].isNew() {
		dial = func(ctx context.Context) (*headConnection, error) { return c.dialDoor(ctx, c.doors()[0]) }
	}
	for began := time.Now(); ; {
		head, err := dial(ctx)
		if err == nil {
			return head, nil
		}
		if time.Since(began) > limit {
			return nil, fmt.Errorf("head: no SSH login within %v: %w", limit, err)
		}
		failed(err)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(inspectEvery):
		}
	}
}

// withHead is for a command that needs a head which is running.
func (c *Cluster) withHead(ctx context.Context, use func(*headConnection) error) error {
	if err := c.checkUp(); err != nil {
		return err
	}
	head, err := c.dialHead(ctx)
	if err != nil {
		return fmt.Errorf("head: %s", c.statusWithoutHead(err).GetMembers()[0].GetReason())
	}
	defer head.close()
	return use(head)
}

// closeWhenSilent ends every call on a connection whose head has stopped answering.
func (h *headConnection) closeWhenSilent() {
	for err := error(nil); err == nil; time.Sleep(hpcv1.KeepaliveTimeout) {
		silence := time.AfterFunc(hpcv1.Heartbeat, h.close)
		_, _, err = h.client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
	}
}

// close does nothing if there is no connection.
func (h *headConnection) close() {
	if h != nil {
		_ = h.client.Close()
	}
}

// sudo runs a command as root. If it fails, the error is what it wrote to stderr.
func (h *headConnection) sudo(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	return h.sudoSaying(ctx, stdin, stdout, func(string) {}, args...)
}

// sudoInBackground returns a command's first line, and leaves it running until it or the connection ends. Then stdin is closed.
func (h *headConnection) sudoInBackground(ctx context.Context, stdin io.ReadCloser, args ...string) ([]byte, error) {
	output, stdout := io.Pipe()
	go func() {
		err := h.sudo(context.WithoutCancel(ctx), stdin, stdout, args...)
		_, _ = stdin.Close(), stdout.CloseWithError(err)
	}()
	return bufio.NewReader(output).ReadBytes('\n')
}

// asActor is the command that runs hpcagent there in this admin's name.
func (h *headConnection) asActor(args ...string) []string {
	return append([]string{"env", "HPCAGENT_ACTOR=" + h.actor, headBinary}, args...)
}

// How hpcagent starts the lines that it writes to stderr.
const sayPrefix, errorPrefix = "hpcagent: ", "hpcagent: error: "

// sudoSaying also passes on what hpcagent says there as it works.
func (h *headConnection) sudoSaying(ctx context.Context, stdin io.Reader, stdout io.Writer, say func(string), args ...string) error {
	session, err := h.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, h.close)()
	var stderr bytes.Buffer
	session.Stdin, session.Stdout = stdin, stdout
	said, err := session.StderrPipe()
	if err = errors.Join(err, session.Start("sudo -n -- "+shellescape.QuoteCommand(args))); err == nil {
		for lines := bufio.NewScanner(io.TeeReader(said, &stderr)); lines.Scan(); {
			if text, ours := strings.CutPrefix(lines.Text(), sayPrefix); ours && !strings.HasPrefix(lines.Text(), errorPrefix) {
				say(text)
			}
		}
		_, _ = io.Copy(&stderr, said) // what follows a line that is too long
		err = session.Wait()
	}
	if words := strings.TrimSpace(stderr.String()); err != nil && words != "" {
		_, cause, found := strings.Cut(words, errorPrefix)
		if !found {
			cause = words
		}
		err = errors.New(cause)
	}
	if _, noStatus := errors.AsType[*ssh.ExitMissingError](err); noStatus || errors.Is(err, io.EOF) {
		err = errors.New("the SSH connection was lost; run the same command again")
	}
	return cmp.Or(context.Cause(ctx), err)
}

// watchStatus passes the cluster's status to see, now and when it changes, until see returns false.
func (h *headConnection) watchStatus(ctx context.Context, see func(*hpcv1.Status) bool) error {
	return h.withDaemon(ctx, func(connection *grpc.ClientConn) error { return hpcv1.WatchStatus(ctx, connection, see) })
}

func (h *headConnection) withAdmin(ctx context.Context, use func(login.Head) error) error {
	return h.withDaemon(ctx, func(connection *grpc.ClientConn) error {
		return hpcv1.Plain(use(login.Head{Admin: hpcv1.NewAdminServiceClient(connection), SSH: h.server, Actor: h.actor}))
	})
}

func (h *headConnection) withDaemon(ctx context.Context, use func(*grpc.ClientConn) error) error {
	ours, theirs := net.Pipe()
	relayEnded := make(chan error, 1)
	go func() {
		relayEnded <- h.sudo(context.WithoutCancel(ctx), theirs, theirs, headBinary, "relay", "unix", hpcv1.AdminSocket)
		_ = theirs.Close()
	}()
	// SSH has already secured this stream.
	connection, err := grpc.NewClient("passthrough:///head", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(hpcv1.MaxResponse)),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return ours, nil }))
	if err != nil {
		return err
	}
	defer connection.Close()
	err = use(connection)
	select {
	case cause := <-relayEnded:
		if err != nil && cause != nil {
			return fmt.Errorf("the head daemon does not answer: %w", cause)
		}
	default:
	}
	return err
}

// WithDaemon runs use on a connection to the head daemon, through SSH.
func (c *Cluster) WithDaemon(ctx context.Context, use func(*grpc.ClientConn) error) error {
	return c.withHead(ctx, func(head *headConnection) error { return hpcv1.Plain(head.withDaemon(ctx, use)) })
}
