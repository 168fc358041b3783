package headd

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/headd/credentials"
	"hpcagent/proto/spec"
)

// Vault's open edition tells nobody of a write.
const vaultPollInterval = 5 * time.Second

// followCredentials finishes a rotation that the last run left, and then applies what others write to Vault.
func (d *Daemon) followCredentials(ctx context.Context, atStart *view) {
	if atStart.cluster != nil && atStart.file.Vault == nil && atStart.file.HeadKeepsCredentials() {
		keeper, err := d.openKeeper(atStart)
		if err == nil {
			err = d.settle(ctx, keeper, atStart, "headd")
		}
		if err != nil && ctx.Err() == nil {
			d.config.Log.Warn("the credentials stay as they are: " + err.Error())
		}
	}
	for ctx.Err() == nil {
		view := d.published.current()
		if view.cluster.GetVaultLogin() != nil {
			d.pollVault(ctx, view)
			continue
		}
		select {
		case <-ctx.Done():
		case <-view.outdated:
		}
	}
}

// pollVault keeps one login until the file or the login changes.
func (d *Daemon) pollVault(ctx context.Context, view *view) {
	defer d.vaultTrouble.Store(nil)
	keeper, openErr := d.openKeeper(view)
	if openErr == nil {
		defer keeper.Close()
	}
	for cluster := view.cluster; cluster.GetRevision() == view.cluster.GetRevision() &&
		proto.Equal(cluster.GetVaultLogin(), view.cluster.GetVaultLogin()); cluster = d.published.current().cluster {
		err := openErr
		if err == nil {
			err = d.settle(ctx, keeper, view, spec.VaultActor)
		}
		if err == nil {
			d.vaultTrouble.Store(nil)
		} else if before := d.vaultTrouble.Swap(new(err.Error())); before == nil || *before != err.Error() {
			d.config.Log.Warn("the credentials stay as they are: " + err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(vaultPollInterval):
		}
	}
}

func (d *Daemon) settle(ctx context.Context, keeper *credentials.Keeper, view *view, actor string) error {
	head := d.asHead(view, actor)
	return errors.Join(keeper.Settle(ctx, credentials.Password, head), keeper.Settle(ctx, credentials.SSHKey, head))
}
