package provision

import (
	"context"
	"errors"
	"os"
)

// Down removes the machines. The homes stay for the next Up, unless deleteData asks for nothing to be left.
func (c *Cluster) Down(ctx context.Context, deleteData bool) error {
	unlock, err := c.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return c.remove(ctx, deleteData)
}

func (c *Cluster) remove(ctx context.Context, deleteData bool) error {
	// Before the handover nobody has written to the homes.
	homesMatter := !deleteData && c.state.Handover == nil
	if err := c.vms().Remove(ctx, c.machineNames(), homesMatter); err != nil {
		return err
	}
	if deleteData {
		err := os.RemoveAll(c.path(""))
		_ = os.Remove(c.workspace.Folder) // only if this was the last cluster
		return err
	}
	c.state = state{File: c.state.File, Image: c.state.Image}
	err := c.save()
	for _, name := range []string{adminKeyFile, binaryFile, sshConfigFile, knownHostsFile} {
		err = errors.Join(err, os.RemoveAll(c.path(name)))
	}
	return err
}
