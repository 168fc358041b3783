package provision

import (
	"context"
	"errors"
	"slices"

	"hpcagent/proto/spec"
	"hpcagent/provision/terraform"
)

// permit is what the guard lets go or be made anew.
func (c *Cluster) permit(lockedOut bool) terraform.Permit {
	restores := c.intent.restore != nil
	permit := terraform.Permit{
		Machines: map[string]bool{spec.HeadName: lockedOut},
		// The other heads have all that was on the first one's disk.
		Data: !c.state.hasData() || restores || slices.Contains(c.intent.replace, spec.HeadName), BlankShares: !c.state.hasData() && !restores, Shares: c.DeletesShares,
	}
	for _, machine := range c.state.Leaving {
		permit.Machines[machine.Name] = true
	}
	for _, machine := range c.state.Machines {
		permit.Machines[machine.Name] = permit.Machines[machine.Name] || machine.isNew() || slices.Contains(c.intent.replace, machine.Name)
	}
	return permit
}

// planCloud adds Terraform's part to the change, if the guard lets it through.
func (c *Cluster) planCloud(ctx context.Context, stack *terraform.Stack, change *change, lockedOut bool) (*terraform.Plan, error) {
	inputs := c.inputs(c.state.Machines)
	plan, err := stack.Plan(ctx, inputs, change.userData)
	if err != nil {
		return nil, err
	}
	if c.intent.restore != nil && plan.ActionOn(spec.HeadName) != terraform.Create && !c.state.Machines[0].isNew() {
		return nil, errors.New("the head still exists, and was left as it is; a backup is for one that is lost with its data disk")
	}
	replace := slices.Concat(c.intent.replace, change.Outdated)
	if lockedOut && len(plan.AddressesOf([]string{spec.HeadName})) > 0 {
		replace = append(replace, spec.HeadName)
		change.Notes = append(change.Notes, "The head does not answer, and its firewall is its own. To let the new allowed_ips in, "+
			"it starts again as a new VM on the same data disk. Logins to it end, and jobs wait for their homes meanwhile.")
	}
	if addresses := plan.AddressesOf(replace); len(addresses) > 0 {
		if plan, err = stack.Plan(ctx, inputs, change.userData, addresses...); err != nil {
			return nil, err
		}
	}
	switch change.Cloud = plan.Changes(); plan.ActionOn(spec.HeadName) {
	case terraform.Create:
		c.state.HeadAllows = c.File.Network.AllowedIPs
	case terraform.Replace:
		// Until the apply is through, the head may be either.
		c.state.HeadAllows = nil
	}
	return plan, plan.Guard(c.permit(lockedOut))
}

// makeHeadFirst is for a platform that chooses the head's address, which the nodes' tokens hold. It returns the plan for the rest.
func (c *Cluster) makeHeadFirst(ctx context.Context, stack *terraform.Stack, whole *terraform.Plan, change *change, progress Progress) (*terraform.Plan, error) {
	progress.Phase("cloud")
	var replace []string
	if len(change.Outdated) > 0 && change.Outdated[0] == spec.HeadName {
		replace, change.Outdated = whole.AddressesOf(change.Outdated[:1]), change.Outdated[1:]
	}
	plan, err := stack.Plan(ctx, c.inputs(c.state.Machines[:1]), change.userData, replace...)
	if err == nil {
		err = plan.Guard(c.permit(false))
	}
	if err != nil {
		return nil, err
	}
	outputs, err := stack.Apply(ctx, plan)
	if err != nil {
		return nil, partlyMade(err)
	}
	if err := breachOf(c.noteAddress(&c.state.Machines[0], outputs)); err != nil {
		return nil, err
	}
	change.userData, err = c.userData(change.publicKey())
	if err = errors.Join(err, c.save(ctx)); err != nil {
		return nil, err
	}
	return c.planCloud(ctx, stack, change, false)
}
