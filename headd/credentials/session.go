package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/vault/api"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	requestTimeLimit = 15 * time.Second
	// Five wrong logins lock a role out, for everyone who uses it, so a refusal is remembered for longer than Vault counts it.
	refusalMemory = 16 * time.Minute
)

// session is a login to Vault that renews itself for as long as Vault allows, and with an AppRole then logs in again.
type session struct {
	client *api.Client
	login  *hpcv1.VaultLogin
	// Nil until the first call.
	stopRenewing func()
	refusal      error
	refusedAt    time.Time
}

func newSession(settings *spec.Vault, login *hpcv1.VaultLogin) (*session, error) {
	if login.GetToken() == "" && login.GetRoleId() == "" {
		return nil, ErrNoLogin
	}
	config := api.DefaultConfig()
	config.Address, config.AgentAddress, config.Timeout = settings.Address, "", requestTimeLimit
	config.MinRetryWait, config.MaxRetryWait = 100*time.Millisecond, 300*time.Millisecond
	if err := errors.Join(config.Error, config.ConfigureTLS(&api.TLSConfig{CACertBytes: login.GetCa()})); err != nil {
		return nil, fmt.Errorf("settings for Vault: %w", err)
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("settings for Vault: %w", err)
	}
	client.SetToken(login.GetToken())
	if namespace := cmp.Or(settings.Namespace, login.GetNamespace()); namespace != "" {
		client.SetNamespace(namespace)
	}
	return &session{client: client, login: login}, nil
}

func (s *session) usesAppRole() bool { return s.login.GetToken() == "" }

// call runs do with a token. Vault answers an expired one as it does a missing right, so only a new login tells them apart.
func (s *session) call(ctx context.Context, do func() error) error {
	if s.stopRenewing != nil {
		if err := do(); !s.usesAppRole() || statusOf(err) != http.StatusForbidden {
			return err
		}
		s.close()
	}
	if err := s.logIn(ctx); err != nil {
		return err
	}
	return do()
}

func (s *session) logIn(ctx context.Context) error {
	secret, err := s.authenticate(ctx)
	if err != nil {
		return err
	}
	// This fails only with no secret.
	watcher, _ := s.client.NewLifetimeWatcher(&api.LifetimeWatcherInput{Secret: secret})
	if secret.Auth.Renewable {
		go watcher.Start()
	}
	s.stopRenewing = watcher.Stop
	return nil
}

func (s *session) authenticate(ctx context.Context) (*api.Secret, error) {
	if !s.usesAppRole() {
		// Renewing is also how to learn the lifetime. A token that cannot be renewed serves as it is.
		secret, err := s.client.Auth().Token().RenewSelfWithContext(ctx, 0)
		if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusForbidden || err == nil && secret == nil {
			return &api.Secret{Auth: &api.SecretAuth{}}, nil
		}
		return secret, err
	}
	if time.Since(s.refusedAt) < refusalMemory {
		return nil, s.refusal
	}
	secret, err := s.client.Logical().WriteWithContext(ctx, "auth/"+cmp.Or(s.login.GetApproleMount(), "approle")+"/login",
		map[string]any{"role_id": s.login.GetRoleId(), "secret_id": s.login.GetSecretId()})
	if err == nil && (secret == nil || secret.Auth == nil) {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		s.refusal = fmt.Errorf("log in with AppRole: %w", brief(err))
		if statusOf(err) == http.StatusBadRequest {
			s.refusedAt = time.Now()
		}
		return nil, s.refusal
	}
	s.client.SetToken(secret.Auth.ClientToken)
	return secret, nil
}

func (s *session) close() {
	if s.stopRenewing == nil {
		return
	}
	s.stopRenewing()
	s.stopRenewing = nil
	if s.usesAppRole() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.client.Auth().Token().RevokeSelfWithContext(ctx, "") // otherwise it expires
		s.client.ClearToken()
	}
}
