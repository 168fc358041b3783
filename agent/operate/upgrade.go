package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/agent"
	"hpcagent/agent/slurm/proof"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	upgradeLimit = 5 * time.Minute
	updateLimit  = time.Hour
)

func (o *Operator) order(ctx context.Context, orders *hpcv1.Orders, event string) error {
	_, err := call(ctx, o.admin.Order, &hpcv1.OrderRequest{Orders: orders, Actor: o.Actor, Event: event})
	return err
}

// standing begins an operation, and returns the orders that it may have to go back to.
func (o *Operator) standing(ctx context.Context) (*hpcv1.Orders, *hpcv1.Status, error) {
	if err := o.begin(ctx); err != nil {
		return nil, nil, err
	}
	stored, _, err := o.File(ctx)
	if err != nil {
		return nil, nil, err
	}
	status, err := o.status(ctx)
	if err == nil {
		err = leaderOf(status).Unready()
	}
	orders := &hpcv1.Orders{}
	// An upgrade that was cut short never became the cluster's.
	if last := stored.GetOrders(); last.GetUpgradeHead() {
		orders.Upgrade, orders.UpgradeHead = last.GetUpgrade(), true
	}
	return orders, status, err
}

// Upgrade rolls out binaries, given by architecture: to one node, then to the others, and last to the head.
func (o *Operator) Upgrade(ctx context.Context, binaries map[string][]byte) (string, error) {
	before, status, err := o.standing(ctx)
	if err != nil {
		return "", err
	}
	upgrade := &hpcv1.Upgrade{Id: rand.Text(), Binaries: map[string]string{}}
	for arch, content := range binaries {
		if err == nil {
			upgrade.Binaries[arch], err = agent.Serve(content)
		}
	}
	if err != nil {
		return "", err
	}
	heads, nodes := readyHeads(status), names(status, func(member *hpcv1.Member) bool { return isReady(member) && !isHead(member) })
	type wave struct {
		machines []string
		orders   *hpcv1.Orders
	}
	// One head at a time keeps the quorum. The leader is last, and with its order those that are away follow later.
	waves := []wave{{heads[:1], &hpcv1.Orders{Upgrade: upgrade, UpgradeHead: true}}}
	for _, head := range heads[1:] {
		waves = slices.Insert(waves, 0, wave{[]string{head}, &hpcv1.Orders{Upgrade: upgrade, UpgradeOnly: head}})
	}
	if len(nodes) > 0 {
		waves = slices.Insert(waves, 0, wave{nodes[:1], &hpcv1.Orders{Upgrade: upgrade, UpgradeOnly: nodes[0]}}, wave{nodes[1:], &hpcv1.Orders{Upgrade: upgrade}})
	}
	for _, wave := range waves {
		if err := o.upgradeWave(ctx, wave.machines, wave.orders); err != nil {
			return "", errors.Join(fmt.Errorf("the upgrade has stopped:\n%w", err), o.order(context.WithoutCancel(ctx), before, "stopped an upgrade of hpcagent"))
		}
	}
	return fmt.Sprintf("%d machines run the new binary.%s", len(nodes)+len(heads), laterFor(names(status, isNotReady))), o.order(ctx, nil, "upgraded hpcagent")
}

func (o *Operator) upgradeWave(ctx context.Context, machines []string, orders *hpcv1.Orders) error {
	if len(machines) == 0 {
		return nil
	}
	o.Say("upgrading " + spec.Few(machines))
	if err := o.order(ctx, orders, ""); err != nil {
		return err
	}
	// A machine that fails goes back by itself, so all that counts is how each ends up.
	status, _ := o.watch(ctx, upgradeLimit, func(status *hpcv1.Status) bool { return only(status, machines).Unready() == nil })
	err := errors.Join(ctx.Err(), only(status, machines).Unready())
	for _, member := range only(status, machines).GetMembers() {
		for _, step := range member.GetSteps() {
			if step.GetName() == hpcv1.UpgradeStep {
				err = errors.Join(err, fmt.Errorf("%s: %s", member.GetHost().GetName(), step.GetDetail()))
			}
		}
	}
	return err
}

// UpdateSystems updates the head's packages, and so Slurm's controller, first. Then it drains, updates, reboots and proves
// the nodes, so many at a time, and stops at the first that fails. That one stays drained.
func (o *Operator) UpdateSystems(ctx context.Context, batchSize int) (string, error) {
	before, status, err := o.standing(ctx)
	if err != nil {
		return "", err
	}
	// Elastic nodes are made anew from their image.
	nodes := names(status, func(member *hpcv1.Member) bool { return isReady(member) && !member.GetElastic() && !isHead(member) })
	orders := proto.CloneOf(before)
	if batchSize < 1 {
		batchSize = max(1, len(nodes)/10)
	}
	orders.SystemUpdate = rand.Text()
	for _, batch := range slices.Insert(slices.Collect(slices.Chunk(nodes, batchSize)), 0, slices.Collect(slices.Chunk(readyHeads(status), 1))...) {
		orders.SystemUpdateFor = batch
		if err := o.updateBatch(ctx, orders); err != nil {
			return "", errors.Join(fmt.Errorf("the update has stopped at %s; once that is mended, run this again or 'hpcagent node resume':\n%w", spec.Few(batch), err),
				o.order(context.WithoutCancel(ctx), before, "stopped an update of the systems"))
		}
	}
	result := fmt.Sprintf("The head's packages are up to date, and %d nodes are updated and rebooted. The head was not rebooted.", len(nodes))
	if left := names(status, isNotReady); len(left) > 0 {
		result += " These were not ready, and are left out: " + spec.Few(left) + "."
	}
	return result, o.order(ctx, before, "updated the systems")
}

func (o *Operator) updateBatch(ctx context.Context, orders *hpcv1.Orders) error {
	batch := orders.GetSystemUpdateFor()
	if err := o.Vacate(ctx, batch); err != nil {
		return errors.Join(err, reinstate(ctx))
	}
	o.Say("updating " + spec.Few(batch))
	if err := o.order(ctx, orders, ""); err != nil {
		return err
	}
	status, err := o.await(ctx, batch, updateLimit)
	if err != nil || spec.IsHead(batch[0]) {
		return err
	}
	if err := reinstate(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(status.GetMembers(), func(member *hpcv1.Member) bool { return member.GetRole() == hpcv1.Role_ROLE_COMPUTE }) {
		return nil
	}
	var output strings.Builder
	if err := proof.Run(ctx, status, true, &output); err != nil {
		return errors.Join(err, o.Vacate(ctx, batch))
	}
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	o.Say(lines[len(lines)-1])
	return nil
}
