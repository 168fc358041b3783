package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"hpcagent/proto/hpcv1"
)

const (
	connectTimeLimit = 6 * time.Second
	loginTimeLimit   = 30 * time.Second
)

// The ways in which a login fails, besides a connection that is refused or breaks.
var (
	ErrNoAnswer = errors.New("no answer")
	ErrHostKey  = errors.New("it shows an SSH host key that is not the one it was given")
	ErrRefused  = errors.New("sshd refuses the login")
)

// Server is an sshd.
type Server struct {
	Address string
	// Fingerprints are of the Ed25519 host keys that it may show.
	Fingerprints []string
}

// Head is a head as one admin reaches it.
type Head struct {
	Admin hpcv1.AdminServiceClient
	SSH   Server
	// Actor is what the audit log calls that admin.
	Actor string
}

// Dial logs in, and also returns the host key that was shown.
func (s Server) Dial(ctx context.Context, user string, auth ssh.AuthMethod) (client *ssh.Client, hostKey string, err error) {
	socket, err := (&net.Dialer{Timeout: connectTimeLimit}).DialContext(ctx, "tcp", s.Address)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return nil, "", fmt.Errorf("%w from %s", ErrNoAnswer, s.Address)
	} else if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	connection, channels, requests, err := ssh.NewClientConn(socket, s.Address, &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{auth}, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !slices.Contains(s.Fingerprints, ssh.FingerprintSHA256(key)) {
				return ErrHostKey
			}
			hostKey = KeyLine(key)
			return nil
		},
	})
	switch {
	case err == nil:
		return ssh.NewClient(connection, channels, requests), hostKey, nil
	case errors.Is(err, ErrHostKey):
		return nil, "", ErrHostKey
	case hostKey != "" && ctx.Err() == nil:
		return nil, "", fmt.Errorf("%w of %s", ErrRefused, user)
	default:
		return nil, "", cmp.Or(ctx.Err(), err)
	}
}
