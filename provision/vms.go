package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

// The time that a head gets to boot grows with the machines that share this one's cores.
const bootTimeLimit, bootTimePerMachine = 5 * time.Minute, time.Minute

var errAccelerator = errors.New("KVM cannot run these guests")

// boot starts all machines at once, and returns when the head lets the admin in.
func (c *Cluster) boot(ctx context.Context, progress Progress) (*headConnection, error) {
	emulated := c.vms().Emulated()
	if emulated && c.Running() == 0 {
		progress.Note("KVM is not usable here, so the VMs are emulated and take a few minutes to boot")
	}
	if err := c.startMachines(ctx); err != nil {
		return nil, err
	}
	head, err := c.awaitHead(ctx, progress)
	if errors.Is(err, errAccelerator) && !emulated {
		return c.boot(ctx, progress)
	}
	return head, err
}

func (c *Cluster) startMachines(ctx context.Context) (err error) {
	machines := make([]local.Machine, len(c.state.Machines))
	for i, machine := range c.state.Machines {
		machines[i] = local.Machine{Name: machine.Name, Address: machine.Address, Flavor: machine.Flavor}
		if c.state.Handover != nil {
			machines[i].UserData = c.state.Handover.UserData[machine.Name]
		}
	}
	if c.state.SSHAddress, err = c.vms().Start(ctx, machines); err != nil {
		return err
	}
	return errors.Join(c.save(), c.writeSSHConfig())
}

func (c *Cluster) awaitHead(ctx context.Context, progress Progress) (*headConnection, error) {
	limit := bootTimeLimit + time.Duration(len(c.state.Machines))*bootTimePerMachine
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	defer func() { cancel(nil); <-watched }()
	go func() {
		defer close(watched)
		cancel(c.watchBoot(ctx, progress))
	}()
	// Until its first-boot script has run, the head refuses, or shows a host key that is not accepted.
	for began := time.Now(); ; {
		head, err := c.dialHead(ctx)
		if err == nil {
			return head, nil
		}
		if time.Since(began) > limit {
			return nil, fmt.Errorf("head: boot: no SSH login within %v: %w; does the image have cloud-init? Its console is in %s",
				limit, err, c.vms().Inspect(spec.HeadName).Console)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(inspectEvery):
		}
	}
}

// watchBoot shows the machines from outside, and returns once the head cannot come up.
func (c *Cluster) watchBoot(ctx context.Context, progress Progress) error {
	const maxResets = 2
	for vms, resets := c.vms(), map[string]int{}; ; {
		for _, name := range c.machineNames() {
			if resets[name] < maxResets && vms.ResetIfCrashed(ctx, name) {
				resets[name]++
				progress.Note(name + " crashed while booting, as emulated VMs sometimes do, and boots again")
			}
		}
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
