// Package steps holds what an agent does to a machine, apart from the scheduler.
package steps

import (
	"context"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/proto/hpcv1"
)

// Packages installs munge, NFS and OpenMPI, and on the head a compiler.
func Packages(machine host.Host) converge.Step {
	return converge.Step{Name: "packages", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		if err := shieldFromRestarts(machine); err != nil {
			return "", err
		}
		return "", packages.Ensure(ctx, machine, "base", baseSoftware(facts)...)
	}}
}

// shieldFromRestarts keeps unattended upgrades from restarting what jobs depend on.
func shieldFromRestarts(machine host.Host) error {
	const rule = `$nrconf{override_rc}{qr(^(slurm|munge|nfs|rpc|hpcagent))} = 0;`
	if !machine.Exists("/etc/needrestart") {
		return nil
	}
	return machine.Write(host.File{Path: "/etc/needrestart/conf.d/hpcagent.conf", Content: host.Header + rule + "\n"})
}

func baseSoftware(facts converge.Facts) []packages.Software {
	software := []packages.Software{
		{Files: []string{"/usr/sbin/munged"}, Apt: []string{"munge"}, Dnf: []string{"munge"}},
		{Files: []string{"/usr/bin/mpirun.openmpi", enterpriseMPI + "/mpirun"}, Apt: []string{"openmpi-bin"}, Dnf: []string{"openmpi"}},
	}
	if facts.IsHead() {
		software = append(software,
			packages.Software{Files: []string{"/usr/bin/gcc"}, Apt: []string{"gcc"}, Dnf: []string{"gcc"}},
			packages.Software{Files: []string{"/usr/include/stdio.h"}, Apt: []string{"libc6-dev"}, Dnf: []string{"glibc-devel"}},
			packages.Software{
				Files: []string{"/usr/lib/*/openmpi/include/mpi.h", "/usr/include/openmpi-*/mpi.h"},
				Apt:   []string{"libopenmpi-dev"}, Dnf: []string{"openmpi-devel"},
			})
	}
	switch {
	case servesHome(facts):
		software = append(software,
			packages.Software{Files: []string{"/usr/sbin/exportfs"}, Apt: []string{"nfs-kernel-server"}, Dnf: []string{"nfs-utils"}})
	case mountsHome(facts):
		software = append(software,
			packages.Software{Files: []string{"/sbin/mount.nfs"}, Apt: []string{"nfs-common"}, Dnf: []string{"nfs-utils"}})
	}
	return software
}

func servesHome(facts converge.Facts) bool {
	return facts.IsHead() && facts.GetHome().GetKind() == hpcv1.HomeKind_HOME_KIND_HEAD
}

func mountsHome(facts converge.Facts) bool {
	return !servesHome(facts) && facts.GetHome().GetKind() != hpcv1.HomeKind_HOME_KIND_LOCAL
}
