package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/provision/terraform"
)

const (
	terraformFolder = "terraform"
	cloudBootLimit  = 10 * time.Minute
	// For a head that is already running, and perhaps a firewall rule that has just been made.
	cloudReachLimit = 30 * time.Second
)

// cloudName starts the names of the cluster's resources. Two clusters in a project may be called the same.
func (c *Cluster) cloudName() string { return c.Name + "-" + c.state.ID }

func (c *Cluster) inputs(machines []Machine) terraform.Inputs {
	inputs := terraform.Inputs{Cluster: terraform.NewCluster(c.cloudName(), c.File), Machines: map[string]terraform.Machine{}}
	for _, machine := range machines {
		inputs.Machines[machine.Name] = terraform.NewMachine(machine.Name, machine.Address, c.File)
	}
	return inputs
}

func (c *Cluster) openStack(ctx context.Context, progress Progress) (*terraform.Stack, error) {
	if err := terraform.CheckCredentials(c.File.Provider.Type); err != nil {
		return nil, err
	}
	program, err := terraform.Finder{Chosen: c.workspace.Terraform, Earlier: c.state.Program, Cache: c.workspace.Cache}.Find(ctx, progress.Note)
	if err != nil {
		return nil, err
	}
	root := terraform.Root{Provider: c.File.Provider, Folder: c.state.Folder, ClusterID: c.state.ID}
	stack, err := terraform.Open(ctx, c.path(terraformFolder), program, root, progress.Note)
	if err == nil {
		c.state.Program = stack.Program()
	}
	return stack, err
}

func (c *Cluster) upOnCloud(ctx context.Context, source Source, approve func(Plan) error, progress Progress) (proof string, err error) {
	progress.Phase("plan")
	head, unreachable, err := c.visitHead(ctx)
	if err != nil {
		return "", err
	}
	defer func() { head.close() }()
	if source, err = c.current(source); err != nil {
		return "", err
	}
	change, err := c.draft(ctx, source)
	if err != nil {
		return "", err
	}
	if err := terraform.CheckVPNKey(c.File.Provider); err != nil {
		return "", err
	}
	stack, err := c.openStack(ctx, progress)
	if err != nil {
		return "", err
	}
	defer stack.Close()
	if c.File.Scales() {
		if change.module, err = stack.Module(); err != nil {
			return "", err
		}
	}
	lockedOut := c.File.HeadFirewallsItself() && !slices.Equal(c.state.HeadAllows, c.File.Network.AllowedIPs) &&
		(errors.Is(unreachable, login.ErrNoAnswer) || errors.Is(unreachable, errNoHeadYet))
	plan, err := c.planCloud(ctx, stack, change, lockedOut)
	if err != nil {
		return "", err
	}
	if err := c.checkCanVacate(change, unreachable); err != nil {
		return "", err
	}
	if err := approve(change.Plan); err != nil {
		return "", err
	}
	if err := c.commit(ctx, change); err != nil {
		return "", err
	}
	if !c.state.Machines[0].Address.IsValid() {
		if plan, err = c.makeHeadFirst(ctx, stack, plan, change, progress); err != nil {
			return "", err
		}
	}
	if err := c.apply(ctx, stack, plan, head, change, progress); err != nil {
		return "", err
	}
	if head == nil || c.state.Machines[0].isNew() {
		head.close()
		if head, err = c.awaitCloudHead(ctx, progress); err != nil {
			return "", err
		}
		if newer, err := c.lockAndCatchUp(ctx, head); err != nil || newer {
			return "", cmp.Or(err, errors.New("another admin has changed the cluster while the head was out of reach from here; run this again"))
		}
	}
	if proof, err = c.form(ctx, head, change, progress); err != nil || len(change.Reimaged) == 0 {
		return proof, err
	}
	head.close()
	stack.Close()
	return c.reimage(ctx, change.Reimaged, progress)
}

func partlyMade(err error) error {
	return fmt.Errorf("%w\nWhat was made is kept, and bills: mend the cause and run 'up' again, or run 'hpcagent down'", err)
}

// apply keeps the head's copy of the state up to date, if there is a connection to it.
func (c *Cluster) apply(ctx context.Context, stack *terraform.Stack, plan *terraform.Plan, head *headConnection, change *change, progress Progress) error {
	if c.state.Machines[0].isNew() {
		// It has no place for the copy yet, and no jobs.
		head = nil
	}
	if head != nil {
		if err := c.retire(ctx, head, change, progress); err != nil {
			return err
		}
	}
	if head != nil && len(plan.Changes()) > 0 {
		if err := c.leaveCopy(ctx, head); err != nil {
			return err
		}
		if err := head.vacate(ctx, c.inTheWay(change), progress); err != nil {
			return err
		}
		if err := head.vacate(ctx, spec.HeadsAmong(c.inTheWay(change)), progress, "--dismiss"); err != nil {
			return err
		}
	}
	progress.Phase("cloud")
	outputs, err := stack.Apply(ctx, plan)
	if err == nil && plan.ActionOn(spec.HeadName) == terraform.Replace {
		c.state.HeadAllows = c.File.Network.AllowedIPs
	}
	if err == nil {
		return c.noteOutputs(ctx, outputs, change)
	}
	if head != nil {
		_ = c.leaveCopy(context.WithoutCancel(ctx), head) // the next run leaves one anyway
	}
	return partlyMade(err)
}

func (c *Cluster) awaitCloudHead(ctx context.Context, progress Progress) (*headConnection, error) {
	const hintAfter = time.Minute
	progress.Phase("boot")
	limit, hintAt := cloudReachLimit, time.Now().Add(hintAfter)
	if c.state.Machines[0].isNew() {
		limit = cloudBootLimit
	}
	return c.awaitHead(ctx, limit, func(err error) {
		if time.Now().After(hintAt) {
			progress.Note("still waiting for the head: " + err.Error())
			hintAt = time.Now().Add(2 * hintAfter)
		}
	})
}
