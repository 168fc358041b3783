package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

var errAccelerator = errors.New("KVM cannot run these guests")

func (c *Cluster) vms() *local.Cluster { return c.vmsFor(c.Source()) }

func (c *Cluster) vmsFor(source Source) *local.Cluster {
	return &local.Cluster{Folder: c.path(""), Cache: c.workspace.Cache, File: source.File, FileFolder: source.Folder}
}

// Running counts the local VMs that are switched on.
func (c *Cluster) Running() int {
	running, vms := 0, c.vms()
	for _, machine := range c.state.Machines {
		if vms.Running(machine.Name) {
			running++
		}
	}
	return running
}

func (c *Cluster) upLocally(ctx context.Context, source Source, approve func(Plan) error, progress Progress) (string, error) {
	var head *headConnection
	unreachable, err := errNoHeadYet, error(nil)
	if c.state.formed() {
		if head, unreachable, err = c.visitHead(ctx); err != nil {
			return "", err
		}
	}
	defer func() { head.close() }()
	if source, err = c.current(source); err != nil {
		return "", err
	}
	change, err := c.draft(ctx, source)
	if err != nil {
		return "", err
	}
	if err := c.checkCanVacate(change, unreachable); err != nil {
		return "", err
	}
	if err := approve(change.Plan); err != nil {
		return "", err
	}
	if head != nil {
		if err := c.retire(ctx, head, change, progress); err != nil {
			return "", err
		}
		if err := head.vacate(ctx, c.inTheWay(change), progress); err != nil {
			return "", err
		}
		head.close()
	}
	if head, err = c.makeLocally(ctx, change, progress); err != nil {
		return "", err
	}
	return c.form(ctx, head, change, progress)
}

// makeLocally returns when the head lets the admin in.
func (c *Cluster) makeLocally(ctx context.Context, change *change, progress Progress) (*headConnection, error) {
	if err := c.vms().Delete(ctx, c.inTheWay(change)); err != nil {
		return nil, err
	}
	for i, machine := range c.state.Machines {
		if slices.Contains(c.intent.replace, machine.Name) {
			c.state.Machines[i].Known = ""
		}
	}
	// They are gone for good, even if the next file counts them again.
	c.state.Leaving = nil
	if err := c.commit(ctx, change); err != nil {
		return nil, err
	}
	progress.Phase("image")
	if err := c.vms().PrepareImage(ctx, progress.Note); err != nil {
		// If no machine was ever started nothing is lost by forgetting them, and the next 'up' may bring another file.
		if c.state.SSHAddress == "" {
			err = errors.Join(err, c.remove(context.WithoutCancel(ctx), c.Homes() == "", progress))
		}
		return nil, err
	}
	progress.Phase("boot")
	return c.boot(ctx, change.userData, progress)
}

// boot starts all machines at once.
func (c *Cluster) boot(ctx context.Context, userData map[string]string, progress Progress) (*headConnection, error) {
	emulated := c.vms().Emulated()
	if emulated && c.Running() == 0 {
		progress.Note("KVM is not usable here, so the VMs are emulated and take a few minutes to boot")
	}
	if err := c.startMachines(ctx, userData); err != nil {
		return nil, err
	}
	head, err := c.awaitLocalHead(ctx, progress)
	if errors.Is(err, errAccelerator) && !emulated {
		return c.boot(ctx, userData, progress)
	}
	return head, err
}

func (c *Cluster) startMachines(ctx context.Context, userData map[string]string) error {
	machines := make([]local.Machine, len(c.state.Machines))
	for i, machine := range c.state.Machines {
		machines[i] = local.Machine{Name: machine.Name, Address: machine.Address, Flavor: machine.Flavor}
		if machine.Known == "" {
			machines[i].UserData = userData[machine.Name]
		}
		c.state.Machines[i].Made = "qemu"
	}
	vms := c.vms()
	if err := vms.Start(ctx, machines); err != nil {
		return err
	}
	c.state.SSHAddress, c.state.DataDevice = vms.SSHAddress(spec.HeadName), local.DataDevice
	for i, machine := range c.state.Machines[1:] {
		c.state.Machines[i+1].Public = vms.SSHAddress(machine.Name)
	}
	return c.save(ctx)
}

// localBootLimit grows with the machines that share this one's cores.
func (c *Cluster) localBootLimit() time.Duration {
	return 5*time.Minute + time.Duration(len(c.state.Machines))*time.Minute
}

func (c *Cluster) awaitLocalHead(ctx context.Context, progress Progress) (*headConnection, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	defer func() { cancel(nil); <-watched }()
	go func() {
		defer close(watched)
		cancel(c.watchBoot(ctx, progress))
	}()
	head, err := c.awaitHead(ctx, c.localBootLimit(), func(error) {})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w; does the image have cloud-init? Its console is in %s", err, c.vms().Inspect(spec.HeadName).Console)
	}
	return head, err
}

// watchBoot shows the machines from outside, and returns once the head cannot come up.
func (c *Cluster) watchBoot(ctx context.Context, progress Progress) error {
	for vms := c.vms(); ; {
		if faulted, err := vms.FallBack(ctx, c.machineNames()); faulted {
			return cmp.Or(err, errAccelerator)
		}
		if seen := vms.Inspect(spec.HeadName); seen.Failed {
			return fmt.Errorf("head: %s; its console is in %s", seen.Words, seen.Console)
		}
		progress.Status(c.statusWithoutHead(errors.New("no SSH login yet")))
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(inspectEvery):
		}
	}
}
