package packages

import (
	"context"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

func installWithDnf(ctx context.Context, machine host.Host, names []string) error {
	for _, args := range dnfCommands(machine, names) {
		// dnf waits for its own lock, and has one exit status for a dead mirror and for a missing package.
		if _, err := host.Run(ctx, "dnf", args...); err != nil {
			return converge.Patiently(mirrorPatience, err)
		}
	}
	return nil
}

func dnfCommands(machine host.Host, names []string) [][]string {
	install := []string{"install", "--assumeyes", "--setopt=install_weak_deps=False"}
	if machine.Exists("/etc/fedora-release") {
		return [][]string{append(install, names...)}
	}
	// On Enterprise Linux the scheduler comes from EPEL, which needs the repository called crb.
	commands := [][]string{append(append(install, "--setopt=crb.enabled=1"), names...)}
	if !machine.Exists("/etc/yum.repos.d/epel.repo") {
		commands = append([][]string{{"install", "--assumeyes", "epel-release"}}, commands...)
	}
	return commands
}
