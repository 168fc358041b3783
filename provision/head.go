package provision

import (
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
	"hpcagent/proto/spec"
)

const (
	sshTimeLimit = 20 * time.Second
	headBinary   = "/var/lib/hpcagent/bin/hpcagent"
)

var errHostKey = errors.New("the head shows an SSH host key that is not the one it was given")

// headConnection is an SSH connection to the head, as the management user.
type headConnection struct{ client *ssh.Client }

func (c *Cluster) dialHead(ctx context.Context) (*headConnection, error) {
	key, err := c.adminKey()
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{
		User: spec.AdminUser, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519}, HostKeyCallback: c.checkHostKey,
	}
	ctx, cancel := context.WithTimeout(ctx, sshTimeLimit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.state.SSHAddress)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	connection, channels, requests, err := ssh.NewClientConn(socket, c.state.SSHAddress, config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	head := &headConnection{ssh.NewClient(connection, channels, requests)}
	go head.closeWhenSilent()
	return head, nil
}

func (c *Cluster) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	shown := keyLine(key)
	if shown == c.state.HostKey || c.state.Handover != nil && shown == c.state.Handover.ThrowawayKey {
		return nil
	}
	return errHostKey
}

// closeWhenSilent ends every call on a connection whose head has stopped answering.
func (h *headConnection) closeWhenSilent() {
	for err := error(nil); err == nil; time.Sleep(hpcv1.KeepaliveTimeout) {
		silence := time.AfterFunc(hpcv1.Heartbeat, h.close)
		_, _, err = h.client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
	}
}

func (h *headConnection) close() { _ = h.client.Close() }

// sudo runs a command as root. If it fails, the error is what it wrote to stderr.
func (h *headConnection) sudo(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	session, err := h.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, h.close)()
	var stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, &stderr
	err = session.Run("sudo -n -- " + shellescape.QuoteCommand(args))
	if words := strings.TrimSpace(stderr.String()); err != nil && words != "" {
		_, cause, found := strings.Cut(words, "hpcagent: error: ")
		if !found {
			cause = words
		}
		err = errors.New(cause)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// watchStatus passes the cluster's status to see, now and when it changes, until see returns false.
func (h *headConnection) watchStatus(ctx context.Context, see func(*hpcv1.Status) bool) error {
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
	err = hpcv1.WatchStatus(ctx, connection, see)
	select {
	case cause := <-relayEnded:
		if err != nil && cause != nil {
			return fmt.Errorf("the head daemon does not answer: %w", cause)
		}
	default:
	}
	return err
}
