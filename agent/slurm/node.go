package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
)

// Node is the step that runs slurmd, and is done when the controller has accepted it.
// That also proves the munge key, as the head had to decode this node's credential.
// It is proven again whenever mungeUnit has another process.
func (s *Slurm) Node(needs []string, mungeUnit string) converge.Step {
	var registered bool
	var provenMunge uint32
	var startedAt time.Time
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if !facts.GetAdmitted() {
			return "", converge.WaitFor("the head's controller to admit this node")
		}
		plugins := choosePlugins(s.Systemd.Host, s.release)
		if err := s.configureNode(facts, plugins); err != nil {
			return "", err
		}
		if registered && s.reloadsFully() {
			// If this fails, the restart stays pending and has the same effect.
			_ = s.Systemd.Host.IfPending(nodeUnit, func() error { return s.reloadNode(ctx) })
		}
		munged, err := s.Systemd.MainPID(ctx, mungeUnit)
		if err != nil {
			return "", err
		}
		started, err := s.Systemd.Ensure(ctx, nodeUnit)
		if started || startedAt.IsZero() {
			registered, startedAt = false, time.Now()
		}
		if err == nil && !registered {
			err = checkRegistered(ctx, facts.GetSelf().GetName(), time.Since(startedAt))
			registered, provenMunge = err == nil, munged
		}
		if err == nil && munged != provenMunge {
			if err = checkMunge(ctx, facts); err == nil {
				provenMunge = munged
			}
		}
		return plugins.remark(), err
	}
	return converge.Step{Name: "slurm", Needs: needs, Watches: []converge.Topic{nodeUnit, converge.Topic(mungeUnit)}, Run: run}
}

func (s *Slurm) configureNode(facts converge.Facts, plugins plugins) error {
	machine := s.Systemd.Host
	measured, err := machine.Measure()
	if err != nil {
		return err
	}
	for _, pool := range facts.GetPools() {
		if err := pool.GetShape().Fits(pool.GetName(), measured); err != nil && pool.GetName() == facts.GetPool() {
			return err
		}
	}
	files, err := configFiles(converge.Facts{Desired: facts.Desired}, plugins, nodeUnit)
	if err != nil {
		return err
	}
	// The name is given outright, so that nothing which changes the host name can change who this node is.
	options := host.File{Path: "/etc/sysconfig/slurmd", Triggers: nodeUnit}
	if packages.UsesApt(machine) {
		options.Path = "/etc/default/slurmd"
	}
	options.Content = fmt.Sprintf("%sSLURMD_OPTIONS=\"-N %s\"\n", host.Header, facts.GetSelf().GetName())
	return errors.Join(machine.MakeDir(spoolDir, 0o755, host.Owner{}), machine.Write(append(files, options)...))
}

func checkRegistered(ctx context.Context, name string, waited time.Duration) error {
	output, err := host.Run(ctx, "scontrol", "show", "node", name)
	if err == nil {
		err = readRegistration(output)
	}
	if err != nil && waited > startPatience/4 {
		err = fmt.Errorf("%w; slurmd says: %s", err, host.Journal(ctx, nodeUnit))
	}
	return converge.Patiently(startPatience, err)
}

// checkMunge has the controller decode a credential from here, and answer with one of its own.
func checkMunge(ctx context.Context, facts converge.Facts) error {
	const patience, limit = 5 * time.Second, 3 * time.Second
	// A credential that comes before the head has switched costs Slurm a second's retries.
	if facts.GetMungeSwitch() != nil {
		time.Sleep(150 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if _, err := host.Run(ctx, "scontrol", "show", "node", facts.GetSelf().GetName()); err != nil {
		return converge.Patiently(patience, fmt.Errorf("munge mismatch, or slurmctld is down: %w", err))
	}
	return nil
}

var (
	statePattern  = regexp.MustCompile(`\bState=(\S+)`)
	reasonPattern = regexp.MustCompile(`(?m)^\s*Reason=(.*)`)
	// DRAIN is not here: it is the admin's to set and to lift.
	unregistered = []string{"UNKNOWN", "FUTURE", "DOWN", "NOT_RESPONDING", "INVALID_REG"}
)

func readRegistration(output string) error {
	state := statePattern.FindStringSubmatch(output)
	if state == nil {
		return fmt.Errorf("scontrol shows no state: %s", host.LastLines(output))
	}
	if !slices.ContainsFunc(strings.Split(state[1], "+"), func(flag string) bool { return slices.Contains(unregistered, flag) }) {
		return nil
	}
	if reason := reasonPattern.FindStringSubmatch(output); reason != nil {
		return fmt.Errorf("the controller has this node as %s: %s", state[1], reason[1])
	}
	return errors.New("the controller has not heard from slurmd yet")
}
