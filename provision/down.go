package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"hpcagent/provision/terraform"
)

// Down removes the machines. The homes stay for the next Up, unless deleteData asks for nothing to be left.
func (c *Cluster) Down(ctx context.Context, deleteData bool, progress Progress) error {
	unlock, err := c.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.checkNotCatalog(); err != nil {
		return err
	}
	return c.remove(ctx, deleteData, progress)
}

// remove keeps the state and the credentials until all that they are needed for is gone.
func (c *Cluster) remove(ctx context.Context, deleteData bool, progress Progress) (err error) {
	if c.File.OnCloud() {
		// A cluster that never came up has no homes to keep, and perhaps no disk yet.
		deleteData = deleteData || !c.state.hasData()
		err = c.removeFromCloud(ctx, deleteData, progress)
	} else {
		if c.state.formed() && (!deleteData || c.File.Scales()) {
			head, _, _ := c.visitHead(ctx) // the machines go whether or not it answers
			head.hold(ctx)
			head.close()
		}
		// Before the handover nobody has written to the homes.
		err = c.vms().Remove(ctx, namesOf(slices.Concat(c.state.Machines, c.state.Leaving)), !deleteData && c.state.formed())
	}
	if err != nil {
		return err
	}
	s := &c.state
	s.File, s.Wanted, s.Machines, s.Leaving, s.SSHAddress, s.HostKey, s.Pin = s.latestFile(), nil, nil, nil, "", "", nil
	s.Base = nil
	err = c.save(ctx)
	// Another admin may have rotated since these credentials were written, so the next 'up' makes new ones.
	for _, name := range []string{credentialsFolder, managementKeyFile, binariesFolder, elasticFolder, sshConfigFile, knownHostsFile} {
		err = errors.Join(err, os.RemoveAll(c.path(name)))
	}
	if err != nil || !deleteData {
		return err
	}
	if c.File.Vault != nil {
		if err = c.openKeyring(); err == nil {
			err = c.keyring.Delete(ctx)
		}
		if err != nil {
			return fmt.Errorf("the machines are gone, but not the entries in Vault: %w; mend that and run this again", err)
		}
	}
	return c.forget()
}

func (c *Cluster) removeFromCloud(ctx context.Context, deleteData bool, progress Progress) error {
	head, _, err := c.visitHead(ctx)
	if err != nil {
		return err
	}
	defer head.close()
	emptied := head.hold(ctx)
	ctx, unpark := context.WithCancel(ctx)
	defer unpark()
	stack, err := c.openStack(ctx, progress)
	if err != nil {
		return err
	}
	defer stack.Close()
	permit := terraform.Permit{Machines: map[string]bool{}}
	for _, machine := range slices.Concat(c.state.Machines, c.state.Leaving) {
		permit.Machines[machine.Name] = true
	}
	// Clouds fail a delete while they are still busy with what depended on it. A first plan that fails will not pass by itself.
	const giveUpAfter = 15 * time.Minute
	begun := false
	_, err = backoff.Retry(ctx, func() (any, error) {
		// Unlike 'destroy', this needs none of the lookups that machines need, and it checks the module's conditions.
		plan, err := stack.Plan(ctx, c.inputs(nil), nil)
		if err == nil && !deleteData {
			err = backoff.Permanent(plan.Guard(permit))
		}
		if err != nil && !begun {
			return nil, backoff.Permanent(err)
		} else if err != nil {
			return nil, err
		}
		if !begun && head != nil && !deleteData {
			c.parkHeads(ctx)
		}
		begun = true
		if err := c.sweep(ctx, stack, progress); err != nil {
			return nil, err
		} else if deleteData {
			return nil, stack.Destroy(ctx, plan)
		}
		_, err = stack.Apply(ctx, plan)
		return nil, err
	}, backoff.WithMaxElapsedTime(giveUpAfter), backoff.WithNotify(func(err error, wait time.Duration) {
		progress.Note(fmt.Sprintf("%v\nTrying again in %v", err, wait.Round(time.Second)))
	}))
	if err != nil || emptied {
		return backoff.LastError(err)
	}
	// A head that could not be told may have made machines until its end.
	return c.sweep(ctx, stack, progress)
}
