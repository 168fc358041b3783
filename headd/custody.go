package headd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"hpcagent/headd/credentials"
	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
)

// openKeeper gives each caller its own, so that none waits for another who waits for Vault or for the agent.
func (d *Daemon) openKeeper(view *view) (*credentials.Keeper, error) {
	switch {
	case view.cluster == nil:
		return nil, store.ErrNotConfigured
	case !view.file.HeadKeepsCredentials():
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "the head cannot reach this cluster's credentials; run this on an admin's machine")
	default:
		keeper, err := credentials.Open(view.file, filepath.Join(d.config.StateDir, credentialsFolder), view.cluster.GetVaultLogin())
		if err == nil {
			keeper.BeforeWriting(func(name string, content []byte) error {
				return d.shareFiles(map[string][]byte{credentialsFolder + "/" + name: content})
			})
		}
		return keeper, err
	}
}

// ownAdmin lets a keeper in this process make the calls that one elsewhere makes over gRPC.
type ownAdmin struct {
	hpcv1.AdminServiceClient
	service adminService
}

func (o ownAdmin) GetCredentials(ctx context.Context, request *hpcv1.GetCredentialsRequest, _ ...grpc.CallOption) (*hpcv1.GetCredentialsResponse, error) {
	return o.service.GetCredentials(ctx, request)
}

func (o ownAdmin) SetCredentials(ctx context.Context, request *hpcv1.SetCredentialsRequest, _ ...grpc.CallOption) (*hpcv1.SetCredentialsResponse, error) {
	return o.service.SetCredentials(ctx, request)
}

func (d *Daemon) asHead(view *view, actor string) login.Head {
	hostKey, _ := os.ReadFile(d.config.SSHHostKey) // without one no login is proven, and that is the error
	address := net.JoinHostPort(view.headHost(d.heads.name).GetAddress(), fmt.Sprint(cmp.Or(view.cluster.GetSshPort(), 22)))
	return login.Head{
		Admin: ownAdmin{service: adminService{Daemon: d}}, Actor: actor,
		SSH: login.Server{Address: address, Fingerprints: []string{login.Fingerprint(string(hostKey))}},
	}
}

func (s adminService) Rotate(ctx context.Context, request *hpcv1.RotateRequest) (*hpcv1.RotateResponse, error) {
	kind, view := request.GetKind(), s.published.current()
	if kind != credentials.Password && kind != credentials.SSHKey {
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "the head cannot rotate %v", kind)
	}
	keeper, err := s.openKeeper(view)
	if err != nil {
		return nil, err
	}
	defer keeper.Close()
	// A caller that goes away leaves no rotation half done.
	return &hpcv1.RotateResponse{Place: keeper.Place(kind)}, keeper.Rotate(context.WithoutCancel(ctx), kind, s.asHead(view, request.GetActor()))
}

// checkVault tries the head's login before a file is accepted that depends on it.
func (d *Daemon) checkVault(ctx context.Context, request *hpcv1.ConfigureRequest) error {
	file, err := store.ParseFile("cluster file", request.GetFile())
	if err != nil || file.Vault == nil || !file.HeadKeepsCredentials() {
		return nil // The store refuses a bad file.
	}
	old := d.published.current()
	vaultLogin := cmp.Or(request.GetVaultLogin(), old.cluster.GetVaultLogin())
	if old.file != nil && old.file.Vault != nil && *old.file.Vault == *file.Vault && proto.Equal(vaultLogin, old.cluster.GetVaultLogin()) {
		return nil
	}
	keeper, err := credentials.Open(file, "", vaultLogin)
	if errors.Is(err, credentials.ErrNoLogin) {
		return credentials.MissingLogin(credentials.HeadLogin)
	} else if err != nil {
		return err
	}
	defer keeper.Close()
	if !file.Provisioned() && (old.file == nil || old.file.Vault == nil) {
		return keeper.CheckFree(ctx)
	}
	_, err = keeper.ManagementKey(ctx)
	return err
}

// establishCredentials makes the first ones of a cluster that has no provisioner to do it.
func (s adminService) establishCredentials(ctx context.Context, request *hpcv1.ConfigureRequest) (passwordPlace string, err error) {
	view := s.published.current()
	keeper, err := s.openKeeper(view)
	if err != nil {
		return "", err
	}
	defer keeper.Close()
	// An account that was here before has an owner, whose password is replaced only on request.
	isTheirs := slices.ContainsFunc(request.GetAccounts(), func(user *hpcv1.User) bool { return user.GetName() == view.file.Users[0].Name })
	if !isTheirs || view.credentials.GetPasswordHash() != "" {
		if err := keeper.Create(ctx, credentials.Password, ""); err != nil {
			return "", err
		}
		passwordPlace = keeper.Place(credentials.Password)
	}
	if err := keeper.Create(ctx, credentials.SSHKey, ""); err != nil {
		return "", err
	}
	onHead := proto.CloneOf(view.credentials)
	added, err := keeper.Complete(ctx, onHead)
	if added && err == nil {
		_, err = s.SetCredentials(ctx, &hpcv1.SetCredentialsRequest{Credentials: onHead, Actor: request.GetActor()})
	}
	if hpcv1.ReasonOf(err) == hpcv1.Reason_REASON_OUTDATED_CREDENTIALS {
		return s.establishCredentials(ctx, request)
	}
	return passwordPlace, err
}
