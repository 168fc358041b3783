package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

// pendingActor is the field that says who began a rotation, whoever then finishes it.
const pendingActor = spec.PendingPrefix + "by"

// Rotate replaces a credential. The new one is stored as pending, beside the current one, before the head hears of it.
// So wherever this is cut short, one of the two logs in, and the next Settle or Rotate finishes the work.
func (k *Keeper) Rotate(ctx context.Context, kind hpcv1.CredentialKind, head login.Head) error {
	credential := k.credentials[kind]
	// A head that cannot take a change is found out before anything is written.
	if _, err := head.Admin.GetCredentials(ctx, &hpcv1.GetCredentialsRequest{}); err != nil {
		return hpcv1.Plain(err)
	}
	found, err := k.store.read(ctx, credential.entry())
	if pending := spec.PendingPrefix + credential.field(); err == nil && found.text(pending) == "" {
		err = k.store.write(ctx, credential.entry(), found.with(map[string]string{pending: generate(kind), pendingActor: head.Actor}))
	}
	switch {
	case errors.Is(err, errConflict):
		return k.Rotate(ctx, kind, head)
	case err != nil:
		return err
	}
	return k.Settle(ctx, kind, head)
}

// Settle makes the head let in the stored credential and no other, finishing a rotation that is under way.
func (k *Keeper) Settle(ctx context.Context, kind hpcv1.CredentialKind, head login.Head) error {
	const maxMoves = 100
	run := settling{Keeper: k, credential: k.credentials[kind], kind: kind, head: head}
	for range maxMoves {
		done, err := run.move(ctx)
		if errors.Is(err, errConflict) || hpcv1.ReasonOf(err) == hpcv1.Reason_REASON_OUTDATED_CREDENTIALS {
			continue
		}
		if done || err != nil {
			return hpcv1.Plain(err)
		}
	}
	return fmt.Errorf("%s keeps changing; is something else rotating it?", k.Place(kind))
}

type settling struct {
	*Keeper
	credential credential
	kind       hpcv1.CredentialKind
	head       login.Head
	changed    bool
	proven     string
}

// move takes the next step from what it finds. It reads the head first and the store second, and each write is
// refused if its side has changed since. So a slow keeper can never bring back what a faster one has replaced.
func (s *settling) move(ctx context.Context) (done bool, err error) {
	response, err := s.head.Admin.GetCredentials(ctx, &hpcv1.GetCredentialsRequest{Kind: s.kind})
	if err != nil {
		return false, err
	}
	found, err := s.store.read(ctx, s.credential.entry())
	pendingField := spec.PendingPrefix + s.credential.field()
	wanted := cmp.Or(found.text(pendingField), found.text(s.credential.field()))
	if err != nil || wanted == "" {
		return true, err
	}
	onHead, isPending := response.GetCredentials(), found.text(pendingField) != ""
	s.head.Actor = cmp.Or(found.text(pendingActor), s.head.Actor)
	added, err := s.credential.admit(onHead, wanted)
	switch others := s.credential.count(onHead) > 1; {
	case err != nil:
		return false, fmt.Errorf("%s was not applied: %w", s.Place(s.kind), err)
	case added:
		return false, s.set(ctx, onHead)
	case s.proven != wanted && (s.changed || isPending || others):
		return false, s.prove(ctx, wanted, found, response.GetRemark())
	case isPending:
		promoted := found.with(s.credential.asCurrent(wanted)).with(map[string]string{pendingField: "", pendingActor: ""})
		return false, s.store.write(ctx, s.credential.entry(), promoted)
	case others:
		s.credential.keepOnly(onHead, wanted)
		return false, s.set(ctx, onHead)
	default:
		return true, nil
	}
}

func (s *settling) set(ctx context.Context, onHead *hpcv1.Credentials) error {
	s.changed = true
	_, err := s.head.Admin.SetCredentials(ctx, &hpcv1.SetCredentialsRequest{Credentials: onHead, Actor: s.head.Actor})
	return err
}

func (s *settling) prove(ctx context.Context, secret string, found entry, remark string) error {
	user, auth := s.credential.logIn(secret)
	// sshd drops connections for a moment when it reloads.
	_, err := backoff.Retry(ctx, func() (any, error) {
		client, _, err := s.head.SSH.Dial(ctx, user, auth)
		if errors.Is(err, login.ErrRefused) || errors.Is(err, login.ErrHostKey) {
			return nil, backoff.Permanent(err)
		} else if err != nil {
			return nil, err
		}
		// No command is run: it would go through the user's own shell, which could fail it or hang.
		_ = client.Close()
		return nil, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(10*time.Second))
	if err = backoff.LastError(err); err == nil {
		s.proven = secret
		return nil
	}
	if now, readErr := s.store.read(ctx, s.credential.entry()); readErr == nil && now.version != found.version {
		return errConflict
	}
	return fmt.Errorf("the new credential in %s does not log in to the head: %w; %s, and then run this again",
		s.Place(s.kind), err, cmp.Or(remark, "see sshd's log there"))
}
