package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/proto/hpcv1"
)

const (
	oldestRelease = "22.05"
	// The id that Debian reserves for Slurm, used where a package makes no user.
	defaultUserID = 64030

	controllerProgram = "/usr/sbin/slurmctld"
	clientProgram     = "/usr/bin/sinfo"
	nodeProgram       = "/usr/sbin/slurmd"
	controllerUnit    = "slurmctld.service"
	nodeUnit          = "slurmd.service"
)

var releasePattern = regexp.MustCompile(`\b(\d\d\.\d\d)\.\d`)

// Slurm is the scheduler on one machine.
type Slurm struct {
	Systemd *host.Systemd
	// Binary is hpcagent, for the controller to run.
	Binary string
	// Warden is nil on a node.
	Warden *Warden

	// Set by the install step, which the others need.
	release string
	builtAt time.Time
	owner   host.Owner
	gpus    []string
}

// reloadsFully reports whether the daemons can take up any change without closing their ports.
// A restart resets connections, which on these releases can fail a job step that is just starting.
func (s *Slurm) reloadsFully() bool { return s.release >= "23.11" }

// Install is the step that installs Slurm: any release on the head, which tells installed, and that same one on nodes.
func (s *Slurm) Install(installed func(*hpcv1.SlurmInstall)) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if !facts.HasSlurm() {
			installed(&hpcv1.SlurmInstall{})
			return "", nil
		}
		if !facts.Leads() && facts.GetSlurm().GetRelease() == "" {
			return "", converge.WaitFor("the head to install Slurm")
		}
		if err := s.installPackages(ctx, facts); err != nil {
			return "", err
		}
		if err := s.addUser(ctx, facts); err != nil {
			return "", err
		}
		installed(&hpcv1.SlurmInstall{Release: s.release, UserId: uint32(s.owner.UID), Arch: runtime.GOARCH})
		return "", nil
	}
	return converge.Step{Name: "slurm-packages", Needs: []string{"packages"}, Wanted: converge.Facts.HasSlurm, Run: run}
}

func (s *Slurm) installPackages(ctx context.Context, facts converge.Facts) error {
	machine, wanted := s.Systemd.Host, facts.GetSlurm().GetRelease()
	if wanted != "" {
		if err := pinWithApt(machine, wanted); err != nil {
			return err
		}
	}
	if err := packages.Ensure(ctx, machine, "slurm", Software(facts)...); err != nil {
		return err
	}
	for _, unit := range []string{controllerUnit, nodeUnit} {
		if err := machine.LeaveToAgent(unit); err != nil {
			return err
		}
	}
	if err := s.readRelease(ctx, programOf(facts)); err != nil {
		return err
	}
	if err := checkRelease(s.release, wanted); err != nil {
		return err
	}
	if err := pinWithApt(machine, s.release); err != nil {
		return err
	}
	return lockWithDnf(machine, s.release)
}

func programOf(facts converge.Facts) string {
	return cmp.Or(map[hpcv1.Role]string{hpcv1.Role_ROLE_HEAD: controllerProgram, hpcv1.Role_ROLE_COMPUTE: nodeProgram}[facts.GetRole()], clientProgram)
}

// Software names a machine's packages, of the head's release if that is known.
func Software(facts converge.Facts) []packages.Software {
	version := ""
	if release := facts.GetSlurm().GetRelease(); release != "" {
		version = "-" + release + ".*"
	}
	software := []packages.Software{
		{Files: []string{"/usr/bin/srun"}, Apt: []string{"slurm-client"}, Dnf: []string{"slurm" + version, "python3-dnf-plugin-versionlock"}},
		// The PMIx plugin of 22.05 opens the library by the name that only its development package provides.
		{Files: []string{"/usr/lib/*-linux-*/libpmix.so", "/usr/lib64/libpmix.so"}, Apt: []string{"libpmix-dev"}, Dnf: []string{"pmix-devel"}},
	}
	if program := programOf(facts); program != clientProgram {
		daemon := filepath.Base(program)
		software = append(software, packages.Software{Files: []string{program}, Apt: []string{daemon}, Dnf: []string{"slurm-" + daemon + version}})
	}
	if facts.GetRole() == hpcv1.Role_ROLE_COMPUTE && facts.GetAccess().GetNeedsJob() {
		software = append(software, adoptSoftware)
	}
	return software
}

func (s *Slurm) readRelease(ctx context.Context, program string) error {
	info, err := os.Stat(s.Systemd.Host.Path(program))
	if err != nil || info.ModTime().Equal(s.builtAt) {
		return err
	}
	ask := host.Command(ctx, s.Systemd.Host.Path(program), "-V")
	if program == clientProgram {
		// A command reads its configuration even for this, and with none would look for one in DNS.
		least := host.File{Path: "/run/hpcagent/version.conf", Content: "ClusterName=none\nSlurmctldHost=localhost\n"}
		ask.Env, err = append(ask.Env, "SLURM_CONF="+least.Path), s.Systemd.Host.Write(least)
	}
	output, askErr := host.Output(ask)
	err = errors.Join(err, askErr)
	if err != nil {
		return err
	}
	found := releasePattern.FindStringSubmatch(output)
	if found == nil {
		return fmt.Errorf("%s -V printed no version: %q", program, output)
	}
	s.release, s.builtAt = found[1], info.ModTime()
	return nil
}

func checkRelease(installed, ofHead string) error {
	switch {
	case installed < oldestRelease:
		return fmt.Errorf("this machine has Slurm %s, and %s or later is needed; use a newer distribution", installed, oldestRelease)
	case ofHead != "" && installed != ofHead:
		return fmt.Errorf("this machine has Slurm %s but the head has %s; give it the head's distribution or packages", installed, ofHead)
	}
	return nil
}

// pinWithApt lets fixes for a release through, and no other release.
func pinWithApt(machine host.Host, release string) error {
	if !packages.UsesApt(machine) {
		return nil
	}
	const pin = "Package: src:slurm-wlm\nPin: version %s\nPin-Priority: %d\n"
	return machine.Write(host.File{
		Path:    "/etc/apt/preferences.d/hpcagent-slurm",
		Content: host.Header + fmt.Sprintf(pin+"\n"+pin, release+".*", 990, "*", -1),
	})
}

func lockWithDnf(machine host.Host, release string) error {
	if !machine.Exists("/etc/dnf/plugins/versionlock.conf") {
		return nil
	}
	var locks strings.Builder
	for _, name := range []string{"slurm", "slurm-libs", "slurm-slurmctld", "slurm-slurmd"} {
		fmt.Fprintf(&locks, "%s-0:%s.*\n", name, release)
	}
	return machine.WriteBlock("/etc/dnf/plugins/versionlock.list", locks.String())
}

// addUser makes sure of one id for Slurm's user everywhere: slurmd obeys no controller that runs with another.
func (s *Slurm) addUser(ctx context.Context, facts converge.Facts) error {
	accounts, err := s.Systemd.Host.Accounts()
	if err != nil {
		return err
	}
	existing := accounts.Users["slurm"]
	id := cmp.Or(int(facts.GetSlurm().GetUserId()), existing.Uid, defaultUserID)
	s.owner = host.Owner{UID: id, GID: cmp.Or(existing.Gid, id)}
	return accounts.Ensure(ctx, "slurm", id, "--system", "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin")
}

// leave is for a cluster that has no scheduler, or no longer. Slurm's state stays, for the day that it has one again.
func (s *Slurm) leave(ctx context.Context, unit string) error {
	machine := s.Systemd.Host
	if config, err := machine.Read(configFile); !strings.HasPrefix(config, host.Header) {
		return err
	}
	if err := errors.Join(machine.PutBlockFirst(ctx, sshdPAM, ""), s.Systemd.Stop(ctx, unit)); err != nil {
		return err
	}
	return machine.Remove(configFile)
}
