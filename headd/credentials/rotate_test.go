package credentials

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"hpcagent/headd/credentials/vaulttest"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// fakeHead lets in, over SSH, what it was last told to. The end-to-end tests use the real one.
type fakeHead struct {
	hpcv1.AdminServiceClient
	mutex       sync.Mutex
	credentials *hpcv1.Credentials
}

func (h *fakeHead) GetCredentials(context.Context, *hpcv1.GetCredentialsRequest, ...grpc.CallOption) (*hpcv1.GetCredentialsResponse, error) {
	return &hpcv1.GetCredentialsResponse{Credentials: h.current()}, nil
}

func (h *fakeHead) SetCredentials(_ context.Context, request *hpcv1.SetCredentialsRequest, _ ...grpc.CallOption) (*hpcv1.SetCredentialsResponse, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if request.GetCredentials().GetRevision() != h.credentials.GetRevision() {
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_OUTDATED_CREDENTIALS, "outdated")
	}
	h.credentials = proto.CloneOf(request.GetCredentials())
	h.credentials.Revision++
	return &hpcv1.SetCredentialsResponse{}, nil
}

func (h *fakeHead) current() *hpcv1.Credentials {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return proto.CloneOf(h.credentials)
}

func (h *fakeHead) takes(secret string) bool {
	if key, err := login.ParseKey(secret); err == nil {
		return slices.Contains(h.current().GetManagementKeys(), key.Public())
	}
	return bcrypt.CompareHashAndPassword([]byte(h.current().GetPasswordHash()), []byte(secret)) == nil
}

func startHead(t *testing.T) (*fakeHead, login.Head) {
	t.Helper()
	head, hostKey := &fakeHead{credentials: &hpcv1.Credentials{}}, login.NewKey(trust.NewKey())
	permit := func(ok bool) (*ssh.Permissions, error) { return nil, map[bool]error{false: errors.New("no")}[ok] }
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return permit(head.takes(string(password)))
		},
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return permit(slices.Contains(head.current().GetManagementKeys(), login.KeyLine(key)))
		},
	}
	config.AddHostKey(hostKey.Signer)
	listener, err := vaulttest.Loopback{}.Listen(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() { _, _, _, _ = ssh.NewServerConn(socket, config) }()
		}
	}()
	return head, login.Head{Admin: head, SSH: login.Server{Address: listener.Addr().String(), Fingerprints: []string{login.Fingerprint(hostKey.Public())}}}
}

// gated runs before each step that a keeper takes on the head or the store, and can fail it before or after it has its effect.
type gated struct {
	store
	*fakeHead
	gate func() error
}

func (g gated) around(do func() error) error {
	if err := g.gate(); err != nil {
		return err
	}
	return errors.Join(do(), g.gate())
}

func (g gated) read(ctx context.Context, name entryName) (found entry, err error) {
	err = g.around(func() error { found, err = g.store.read(ctx, name); return err })
	return found, err
}

func (g gated) write(ctx context.Context, name entryName, next entry) error {
	return g.around(func() error { return g.store.write(ctx, name, next) })
}

func (g gated) SetCredentials(ctx context.Context, request *hpcv1.SetCredentialsRequest, _ ...grpc.CallOption) (*hpcv1.SetCredentialsResponse, error) {
	return nil, g.around(func() error { _, err := g.fakeHead.SetCredentials(ctx, request); return err })
}

type rig struct {
	*fakeHead
	head login.Head
	open func() *Keeper
}

func (r rig) rotateThrough(ctx context.Context, kind hpcv1.CredentialKind, gate func() error) error {
	keeper, head := r.open(), r.head
	defer keeper.Close()
	through := gated{keeper.store, r.fakeHead, gate}
	keeper.store, head.Admin = through, through
	return keeper.Rotate(ctx, kind, head)
}

func (r rig) stored(ctx context.Context, t require.TestingT, kind hpcv1.CredentialKind) (current, pending string) {
	keeper := r.open()
	defer keeper.Close()
	found, err := keeper.store.read(ctx, keeper.credentials[kind].entry())
	require.NoError(t, err)
	return found.text(keeper.credentials[kind].field()), found.text(spec.PendingPrefix + keeper.credentials[kind].field())
}

func (r rig) assertSettled(ctx context.Context, t require.TestingT, kind hpcv1.CredentialKind) {
	current, pending := r.stored(ctx, t, kind)
	require.Empty(t, pending)
	require.True(t, r.takes(current))
	require.Len(t, r.current().GetManagementKeys(), 1)
}

func newRig(t *testing.T, settings string, vaultLogin *hpcv1.VaultLogin) rig {
	t.Helper()
	file, err := spec.Parse("f", []byte("version: 1\nprovider: {type: none}\n"+settings))
	require.NoError(t, err)
	folder := t.TempDir()
	r := rig{open: func() *Keeper {
		keeper, err := Open(file, folder, vaultLogin)
		require.NoError(t, err)
		keeper.credentials[Password].(*password).cost = bcrypt.MinCost
		return keeper
	}}
	r.fakeHead, r.head = startHead(t)
	keeper := r.open()
	defer keeper.Close()
	for _, kind := range []hpcv1.CredentialKind{Password, SSHKey} {
		require.NoError(t, keeper.Create(t.Context(), kind, ""))
		require.NoError(t, keeper.Settle(t.Context(), kind, r.head))
	}
	return r
}

var errKilled = errors.New("killed")

func TestKilledAtAnyPointTheStoreHoldsACredentialThatWorks(t *testing.T) {
	t.Parallel()
	vault := vaulttest.Start(t, vaulttest.Loopback{})
	for kind, r := range map[hpcv1.CredentialKind]rig{Password: newRig(t, inVault(vault, ""), rootLogin(t, vault)), SSHKey: newRig(t, "", nil)} {
		for lives, err := 0, errKilled; err != nil; lives++ {
			left := lives
			err = r.rotateThrough(t.Context(), kind, func() error { left--; return map[bool]error{true: errKilled}[left < 0] })
			current, pending := r.stored(t.Context(), t, kind)
			require.True(t, r.takes(current) || r.takes(pending), "%v after %d steps", kind, lives)
			require.True(t, err == nil || errors.Is(err, errKilled), err)
			keeper := r.open()
			require.NoError(t, keeper.Settle(t.Context(), kind, r.head))
			keeper.Close()
			r.assertSettled(t.Context(), t, kind)
		}
	}
}

func TestASlowRotationNeverUndoesAFasterOne(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, "", nil), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		// Whole rotations overtake this one at some of its steps.
		overtakes := rapid.SliceOfN(rapid.IntRange(0, 2), 0, 12).Draw(t, "overtakes")
		require.NoError(t, r.rotateThrough(ctx, SSHKey, func() error {
			for ; len(overtakes) > 0 && overtakes[0] > 0; overtakes[0]-- {
				require.NoError(t, r.open().Rotate(ctx, SSHKey, r.head))
			}
			overtakes = overtakes[min(1, len(overtakes)):]
			current, _ := r.stored(ctx, t, SSHKey)
			require.True(t, r.takes(current))
			return nil
		}))
		r.assertSettled(ctx, t, SSHKey)
	})
}

func TestRotationsAtOnceInVault(t *testing.T) {
	vault := vaulttest.Start(t, vaulttest.Loopback{})
	r := newRig(t, inVault(vault, ""), rootLogin(t, vault))
	var group errgroup.Group
	for _, kind := range []hpcv1.CredentialKind{Password, Password, Password, SSHKey, SSHKey, SSHKey} {
		group.Go(func() error { return r.rotateThrough(t.Context(), kind, func() error { return nil }) })
	}
	require.NoError(t, group.Wait())
	r.assertSettled(t.Context(), t, Password)
	r.assertSettled(t.Context(), t, SSHKey)
}
