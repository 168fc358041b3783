// Package local runs a cluster's machines as QEMU VMs of the current user, with no root and no daemon.
package local

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"hpcagent/proto/spec"
)

// DataDevice is where the head finds the disk for the homes and its own state.
const DataDevice = "/dev/disk/by-id/virtio-" + homeSerial

const (
	homeSerial = "hpcagent-homes"
	homeDisk   = "homes.qcow2"
	// Room that a root disk gets beyond its image. Disks take up only what is written.
	rootGrowth = "+16G"

	// All that 'down' removes is in this folder.
	machinesFolder = "machines"
	baseFolder     = machinesFolder + "/base"
)

// Machine is one VM. The head comes first in every list.
type Machine struct {
	Name     string
	Address  netip.Addr
	Flavor   string
	UserData string
}

// Cluster is the VMs of one cluster.
type Cluster struct {
	// Folder holds the disks, and Cache the images.
	Folder, Cache string
	File          *spec.Cluster
	// Image is File.Image, with a relative path made absolute.
	Image string
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Folder, name) }

func (c *Cluster) vm(name string) vm { return vm{c.path(machinesFolder), name} }

// Check says what is missing on this machine. It changes nothing.
func (c *Cluster) Check() error {
	tools := []tool{emulator(), {"qemu-img", "qemu-utils"}}
	if !exists(c.path(baseFolder)) {
		source, err := findImage(c.Image)
		if err != nil {
			return err
		}
		if !exists(source.folder(c.Cache)) {
			tools = append(tools, source.needs...)
		}
	}
	return checkTools(tools)
}

// PrepareImage gets the image that the VMs boot.
func (c *Cluster) PrepareImage(ctx context.Context, progress func(string)) error {
	if exists(c.path(baseFolder)) {
		return nil
	}
	source, err := findImage(c.Image)
	if err != nil {
		return err
	}
	if err := source.ensure(ctx, c.Cache, progress); err != nil {
		return fmt.Errorf("make the image: %w", err)
	}
	return c.adoptImage(ctx, source.folder(c.Cache))
}

// Start makes and starts whichever machines are not running, and returns the head's SSH address.
func (c *Cluster) Start(ctx context.Context, machines []Machine) (string, error) {
	if err := c.createDisk(ctx, homeDisk, "", fmt.Sprintf("%dG", *c.File.Storage.DataGB)); err != nil {
		return "", err
	}
	for _, node := range machines[1:] {
		if c.Running(spec.HeadName) && !c.Running(node.Name) {
			if err := c.plugIn(ctx, node.Name); err != nil {
				return "", err
			}
		}
	}
	var group errgroup.Group
	for _, machine := range machines {
		group.Go(func() error { return c.startMachine(ctx, machine, machines) })
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	address, err := os.ReadFile(c.vm(spec.HeadName).path(sshSuffix))
	return string(address), err
}

func (c *Cluster) startMachine(ctx context.Context, machine Machine, all []Machine) error {
	vm := c.vm(machine.Name)
	if vm.running() {
		return nil
	}
	if !exists(vm.path(seedSuffix)) {
		if err := c.writeSeed(machine); err != nil {
			return err
		}
	}
	if err := c.createDisk(ctx, machinesFolder+"/"+machine.Name+diskSuffix, "base/"+imageDisk, rootGrowth); err != nil {
		return err
	}
	args, err := c.qemuArgs(ctx, machine, all)
	if err != nil {
		return err
	}
	return vm.start(ctx, args)
}

// createDisk leaves an existing disk alone, and never leaves half of a new one.
func (c *Cluster) createDisk(ctx context.Context, name, backing, size string) error {
	if exists(c.path(name)) {
		return nil
	}
	partial, create := name+".partial", []string{"create", "-q", "-f", "qcow2"}
	if backing == "" {
		create = append(create, partial, "0")
	} else {
		create = append(create, "-F", "raw", "-b", backing, partial)
	}
	if err := run(ctx, c.Folder, "qemu-img", create...); err != nil {
		return err
	}
	if err := run(ctx, c.Folder, "qemu-img", "resize", "-q", partial, size); err != nil {
		return err
	}
	return os.Rename(c.path(partial), c.path(name))
}

// Running reports whether a machine's VM runs.
func (c *Cluster) Running(name string) bool { return c.vm(name).running() }

// Homes returns the file that holds the homes, or "" if there is none.
func (c *Cluster) Homes() string {
	if exists(c.path(homeDisk)) {
		return c.path(homeDisk)
	}
	return ""
}

// Remove stops the VMs and deletes all but the homes. If those matter, the head gets to write them out first.
func (c *Cluster) Remove(ctx context.Context, names []string, homesMatter bool) error {
	err := c.stop(ctx, names[min(1, len(names)):])
	if homesMatter {
		c.vm(spec.HeadName).powerDown(ctx)
	}
	if err := errors.Join(err, ctx.Err(), c.vm(spec.HeadName).kill(ctx)); err != nil {
		return err
	}
	return os.RemoveAll(c.path(machinesFolder))
}

// Delete stops nodes and deletes their files. Their ports stay in the head's hub.
func (c *Cluster) Delete(ctx context.Context, nodes []string) error {
	err := c.stop(ctx, nodes)
	for _, name := range nodes {
		for _, suffix := range []string{diskSuffix, seedSuffix, consoleSuffix, logSuffix} {
			if err == nil {
				err = os.RemoveAll(c.vm(name).path(suffix))
			}
		}
	}
	return err
}

func (c *Cluster) stop(ctx context.Context, names []string) error {
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error { return c.vm(name).kill(ctx) })
	}
	return group.Wait()
}
