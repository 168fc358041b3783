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
	"hpcagent/proto/hpcv1"
)

// Node is the step that runs slurmd, and is done when the controller has accepted it. On a login node it only sets up the commands.
// That also proves the munge key, as the head had to decode this node's credential.
// It is proven again whenever mungeUnit has another process.
func (s *Slurm) Node(needs []string, mungeUnit string) converge.Step {
	node := &node{Slurm: s}
	run := func(ctx context.Context, facts converge.Facts) (remark string, err error) {
		if !facts.HasSlurm() {
			return "", s.leave(ctx, nodeUnit)
		}
		// The controller cannot start before this.
		if err := s.offerSharedFolder(facts); err != nil {
			return "", err
		}
		if !facts.GetAdmitted() {
			return "", converge.WaitFor("the head's controller to admit this node")
		}
		munged, err := s.Systemd.MainPID(ctx, mungeUnit)
		if err != nil {
			return "", err
		}
		if plugins := choosePlugins(s.Systemd.Host, s.release); facts.GetRole() == hpcv1.Role_ROLE_COMPUTE {
			remark, err = plugins.remark(), node.runDaemon(ctx, facts, plugins, munged)
		} else {
			files, renderErr := configFiles(converge.Facts{Desired: facts.Desired}, plugins, "")
			err = errors.Join(renderErr, s.Systemd.Host.Write(files...))
		}
		if err == nil && munged != node.provenMunge {
			if err = checkMunge(ctx, facts); err == nil {
				node.provenMunge = munged
				if node.registered {
					_, _ = node.show(ctx, facts, munged) // without it, the node only waits longer
				}
			}
		}
		return remark, err
	}
	return converge.Step{Name: "slurm", Needs: needs, Watches: []converge.Topic{nodeUnit, converge.Topic(mungeUnit)}, Wanted: converge.Facts.HasSlurm, Run: run}
}

type node struct {
	*Slurm
	registered  bool
	provenMunge uint32
	// The munged with which slurmd last began to register.
	announcedWith uint32
	startedAt     time.Time
}

func (n *node) runDaemon(ctx context.Context, facts converge.Facts, plugins plugins, munged uint32) error {
	machine := n.Systemd.Host
	if err := errors.Join(prepareScratch(machine, facts.GetStorage().GetScratch()), guardLogins(ctx, machine, facts)); err != nil {
		return err
	}
	if err := n.configureNode(facts, plugins); err != nil {
		return err
	}
	if n.registered && n.reloadsFully() {
		// If this fails, the restart stays pending and has the same effect.
		_ = machine.IfPending(nodeUnit, func() error { return n.reloadNode(ctx) })
	}
	started, err := n.Systemd.Ensure(ctx, nodeUnit)
	if started || n.startedAt.IsZero() {
		n.registered, n.startedAt = false, time.Now()
	}
	if started {
		n.announcedWith = munged
	}
	if err == nil && !n.registered {
		err = n.checkRegistered(ctx, facts, munged)
		n.registered, n.provenMunge = err == nil, munged
	}
	return err
}

// UseGPUs must be called by a step that Node needs.
func (s *Slurm) UseGPUs(devices []string) { s.gpus = devices }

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
	// An admin's own file, for other resources, stays unless the node has GPUs.
	if old, _ := machine.Read(gresFile); len(s.gpus) > 0 || strings.HasPrefix(old, host.Header) {
		gres := host.File{Path: gresFile, Content: host.Header, Triggers: nodeUnit}
		for _, device := range s.gpus {
			gres.Content += "Name=gpu File=" + device + " Flags=nvidia_gpu_env\n"
		}
		files = append(files, gres)
	}
	// The name is given outright, so that nothing which changes the host name can change who this node is.
	options := host.File{Path: packages.OptionsFile(machine, "slurmd"), Triggers: nodeUnit}
	arguments := "-N " + facts.GetSelf().GetName()
	if facts.GetElastic() {
		// The controller waits for a boot after its request, which a container's uptime does not show.
		arguments += " -b"
	}
	options.Content = host.Header + `SLURMD_OPTIONS="` + arguments + "\"\n"
	return errors.Join(machine.MakeDir(spoolDir, 0o755, host.Owner{}), machine.Write(append(files, options)...))
}

// show is what the controller has on this node. One that was late for a change of key has failed its pings, and would get
// the next only after 100 s, so slurmd is made to register again.
func (n *node) show(ctx context.Context, facts converge.Facts, munged uint32) (string, error) {
	output, err := host.Run(ctx, "scontrol", "show", "node", facts.GetSelf().GetName())
	if err == nil && n.announcedWith != munged && strings.Contains(output, "NOT_RESPONDING") {
		n.announcedWith, err = munged, n.Systemd.Reload(ctx, nodeUnit)
	}
	return output, err
}

func (n *node) checkRegistered(ctx context.Context, facts converge.Facts, munged uint32) error {
	output, err := n.show(ctx, facts, munged)
	if err == nil {
		err = readRegistration(output)
	}
	if err != nil && time.Since(n.startedAt) > startPatience/4 {
		err = fmt.Errorf("%w; slurmd says: %s", err, host.Journal(ctx, nodeUnit))
	}
	return converge.Patiently(startPatience, err)
}

// checkMunge has the controller decode a credential from here, and answer with one of its own.
func checkMunge(ctx context.Context, facts converge.Facts) error {
	patience, limit := 5*time.Second, 3*time.Second
	// A backup may be taking over, and each head that is away costs a try.
	if heads := time.Duration(len(facts.AllHeads())); heads > 1 {
		patience, limit = 4*takeoverAfter, heads*limit
	}
	// A credential that comes before the head has switched costs Slurm a second's retries.
	if facts.GetMungeSwitch() != nil {
		time.Sleep(150 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if _, err := host.Run(ctx, "scontrol", "show", "partition"); err != nil {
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
