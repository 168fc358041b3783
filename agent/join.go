package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v7"

	"hpcagent/agent/host"
	"hpcagent/agent/link"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// A head or an interface that is still coming up gets this long. A refusal is final at once.
const joinPatience = 20 * time.Second

// Join gets this machine an identity. Until that has worked it changes nothing but its own key file.
// waiting is told why it is trying again.
func (s State) Join(ctx context.Context, token trust.Token, waiting func(cause error)) (*hpcv1.Identity, error) {
	identity, err := s.Identity()
	if err != nil {
		return nil, err
	}
	if identity.GetName() != "" {
		return identity, checkSameCluster(identity, token)
	}
	if len(identity.GetKey()) == 0 {
		identity.Key = trust.NewKey()
		if err := s.SaveIdentity(identity); err != nil {
			return nil, err
		}
	}
	newcomer := link.Newcomer{Key: identity.GetKey(), SSHHostKey: s.Host.SSHHostKey()}
	if newcomer.Measured, err = s.Host.Measure(); err != nil {
		return nil, err
	}
	patience := joinPatience
	if len(token.Heads) > 1 {
		// A try lasts this long if the leader falls silent during it, and the next leader must still get one.
		patience += hpcv1.KeepaliveInterval + hpcv1.KeepaliveTimeout
	}
	identity, err = backoff.Retry(ctx, func() (*hpcv1.Identity, error) { return tryJoin(ctx, token, newcomer) },
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, Multiplier: 1.5}),
		backoff.WithMaxElapsedTime(patience),
		backoff.WithNotify(func(cause error, _ time.Duration) { waiting(cause) }),
	)
	if err = backoff.LastError(err); errors.Is(err, link.ErrUnreachable) {
		return nil, fmt.Errorf("%w; check that 'hpcagent status' works there, and that its firewall lets in %s", err, token.Network)
	}
	if err != nil {
		return nil, err
	}
	if seat := identity.GetSeat(); seat != nil {
		if err := s.takeSeat(seat); err != nil {
			return nil, err
		}
		identity.Seat = nil
	}
	return identity, s.SaveIdentity(identity)
}

// takeSeat sets aside what an earlier head has left on the disk, as the others send all of it anew.
func (s State) takeSeat(seat *hpcv1.Seat) error {
	folder := s.Host.Path(hpcv1.HeadState)
	if err := os.Rename(folder+"/state.db", folder+"/state.db.before-join"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(folder, hpcv1.RaftFolder)), seat.Write(folder))
}

func tryJoin(ctx context.Context, token trust.Token, newcomer link.Newcomer) (*hpcv1.Identity, error) {
	address, err := host.AddressIn(token.Network)
	if err != nil {
		return nil, err
	}
	newcomer.Address = address.Addr().String()
	identity, err := link.Join(ctx, token, newcomer)
	if !errors.Is(err, link.ErrUnreachable) {
		return identity, backoff.Permanent(err)
	}
	// Of several heads, the first may simply be away.
	if len(token.Heads) > 1 {
		return nil, err
	}
	// A handshake that hangs is what too large an MTU looks like.
	if err := host.CheckMTU(ctx, address, token.Heads[0].Addr()); err != nil && !errors.Is(err, host.ErrNoPing) {
		return nil, backoff.Permanent(err)
	}
	return nil, err
}

func checkSameCluster(identity *hpcv1.Identity, token trust.Token) error {
	if IsHead(identity) && bytes.Equal(token.Pin[:], identity.GetPin()) {
		return nil
	} else if IsHead(identity) {
		return errors.New("this machine is a head; run 'join' on the machines that are to be its nodes")
	}
	authority, err := link.AuthorityPin(identity)
	if err != nil || token.Pin == authority || bytes.Equal(token.Pin[:], identity.GetPin()) {
		return err
	}
	return fmt.Errorf("wrong head: this machine is %s in another cluster; to move it, stop %s and delete %s first",
		identity.GetName(), AgentUnit, stateDir)
}
