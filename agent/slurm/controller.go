package slurm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	controllerPort, nodePort = 6817, 6818

	startPatience = 2 * time.Minute
	// Keeps scontrol's arguments below the kernel's limit for one.
	admitBatch = 2000
)

// Controller is the step that runs slurmctld. It tells applied the facts that the controller then runs with.
func (s *Slurm) Controller(needs []string, applied func(converge.Facts)) converge.Step {
	controller := &controller{Slurm: s}
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if !facts.HasSlurm() {
			controller.answers = false
			applied(facts)
			return "", s.leave(ctx, controllerUnit)
		}
		plugins := choosePlugins(s.Systemd.Host, s.release)
		if !Schedules(facts) {
			return "slurmctld starts when the first node has joined", nil
		}
		bar, err := controller.converge(ctx, facts, plugins)
		if err != nil {
			return "", err
		}
		if applied(facts); bar != "" {
			return "stands by with no controller, as " + bar, nil
		}
		return plugins.remark(), nil
	}
	return converge.Step{Name: "slurm", Needs: needs, Watches: []converge.Topic{converge.Joins, controllerUnit, Charge}, Wanted: converge.Facts.HasSlurm, Run: run}
}

type controller struct {
	*Slurm
	// What slurmctld is known to run with: its files apart from who has joined, and who had.
	layout []host.File
	joined []*hpcv1.Host
	// Whether it has answered since it was last started.
	answers bool
}

// converge returns why no controller runs here, if another head's is to.
func (c *controller) converge(ctx context.Context, facts converge.Facts, plugins plugins) (bar string, err error) {
	machine := c.Systemd.Host
	layout, err := configFiles(converge.Facts{Desired: facts.Desired}, plugins, controllerUnit)
	files, filesErr := configFiles(facts, plugins, controllerUnit)
	if err := errors.Join(err, filesErr, machine.TakeOver(ctx, StateDir, c.owner)); err != nil {
		return "", err
	}
	if isShared(facts) {
		if err := c.reachSharedState(ctx, facts); err != nil {
			return "", err
		}
	}
	running, err := c.Systemd.Active(ctx, controllerUnit)
	if err != nil {
		return "", err
	}
	inCharge, bar := c.Warden.consult(ctx, facts)
	c.answers = c.answers && running
	grew := len(facts.Joined) > len(c.joined) && slices.Equal(facts.Joined[:len(c.joined)], c.joined)
	onlyJoins := c.answers && slices.Equal(layout, c.layout) && grew && !machine.Pending(controllerUnit)
	if err := machine.Write(append(powerPrograms(facts, c.Binary), files...)...); err != nil {
		return "", err
	}
	// If a gentler way fails, the restart that the new file asks for stays pending and has the same effect.
	switch {
	case bar != "" && !running:
		return bar, nil
	case onlyJoins && !inCharge:
		// A backup reads the file as it takes over.
		_ = machine.IfPending(controllerUnit, func() error { return nil })
	case onlyJoins:
		_ = machine.IfPending(controllerUnit, func() error { return admit(ctx, computing(facts, facts.Joined[len(c.joined):])) })
	case c.answers && inCharge && c.reloadsFully():
		_ = machine.IfPending(controllerUnit, func() error {
			_, err := host.Run(ctx, "scontrol", "reconfigure")
			return err
		})
	}
	started, err := c.Systemd.Ensure(ctx, controllerUnit)
	c.layout, c.joined, c.answers = layout, facts.Joined, c.answers && !started
	if err == nil && isShared(facts) {
		err = advanceMark(facts)
	}
	if err != nil || c.answers {
		return "", err
	}
	return "", c.checkAnswers(ctx, facts.GetSelf().GetAddress())
}

func computing(facts converge.Facts, nodes []*hpcv1.Host) []*hpcv1.Host {
	partitions := computePools(facts)
	return slices.DeleteFunc(slices.Clone(nodes), func(node *hpcv1.Host) bool {
		name, _ := spec.SplitNodeName(node.GetName())
		return !slices.ContainsFunc(partitions, func(pool *hpcv1.Pool) bool { return pool.GetName() == name })
	})
}

// admit turns FUTURE nodes into ones that may register, without a restart.
func admit(ctx context.Context, nodes []*hpcv1.Host) error {
	for batch := range slices.Chunk(nodes, admitBatch) {
		var names, addresses []string
		for _, node := range batch {
			names, addresses = append(names, node.GetName()), append(addresses, node.GetAddress())
		}
		_, err := host.Run(ctx, "scontrol", "update",
			"NodeName="+strings.Join(names, ","), "NodeAddr="+strings.Join(addresses, ","), "State=RESUME")
		if err != nil {
			return err
		}
	}
	return nil
}

// checkAnswers is needed as older units count as started at once. Slurm's own clients would sleep a second between tries.
func (c *controller) checkAnswers(ctx context.Context, address string) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(controllerPort)))
	if err != nil {
		return converge.Patiently(startPatience, fmt.Errorf("slurmctld does not listen yet: %w", err))
	}
	c.answers = true
	return connection.Close()
}

// TakeIDFromDatabase is for a controller that meets another accounting database. From 24.11 on, each gives the cluster an id,
// and the controller ends if it has another from before.
func TakeIDFromDatabase(ctx context.Context, machine host.Host, facts converge.Facts) error {
	withoutID := func(text string) string {
		name, _, _ := strings.Cut(text, "|")
		return name
	}
	err := InState(facts, func(folder string) error {
		return host.Host{Root: machine.Root}.Edit(ctx, folder+"/clustername", withoutID)
	})
	return errors.Join(err, machine.SetPending(controllerUnit))
}

// AwaitController returns once one answers, which takes a while if a backup has to take over.
func AwaitController(ctx context.Context) error {
	return converge.Persist(ctx, func() error {
		_, err := reasons(ctx)
		return converge.Patiently(startPatience, err)
	})
}
