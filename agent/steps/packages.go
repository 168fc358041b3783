// Package steps holds what an agent does to a machine, apart from the scheduler.
package steps

import (
	"context"
	"runtime"
	"slices"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/agent/storage"
	"hpcagent/proto/hpcv1"
)

// Packages installs munge, NFS and OpenMPI, and a compiler where programs are built.
func Packages(machine host.Host) converge.Step {
	return converge.Step{Name: "packages", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		if err := shieldFromRestarts(machine); err != nil {
			return "", err
		}
		return "", packages.Ensure(ctx, machine, "base", BaseSoftware(facts)...)
	}}
}

// ExtraPackages installs the admin's own. It is a step apart, so that a mistyped name holds up nothing that jobs need.
func ExtraPackages(machine host.Host) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		return "", packages.EnsureNamed(ctx, machine, facts.GetPackages())
	}
	wanted := func(facts converge.Facts) bool { return len(facts.GetPackages()) > 0 }
	return converge.Step{Name: "extra-packages", Needs: []string{"packages"}, Wanted: wanted, Run: run}
}

// shieldFromRestarts keeps unattended upgrades from restarting what jobs depend on.
func shieldFromRestarts(machine host.Host) error {
	const rule = `$nrconf{override_rc}{qr(^(slurm|munge|nfs|rpc|hpcagent))} = 0;`
	if !machine.Exists("/etc/needrestart") {
		return nil
	}
	return machine.Write(host.File{Path: "/etc/needrestart/conf.d/hpcagent.conf", Content: host.Header + rule + "\n"})
}

// BaseSoftware is what Packages installs.
func BaseSoftware(facts converge.Facts) (software []packages.Software) {
	add := func(needed bool, apt, dnf string, files ...string) {
		if needed {
			software = append(software, packages.Software{Files: files, Apt: []string{apt}, Dnf: []string{dnf}})
		}
	}
	add(facts.HasSlurm(), "munge", "munge", "/usr/sbin/munged")
	add(facts.HasSlurm(), "openmpi-bin", "openmpi", "/usr/bin/mpirun.openmpi", enterpriseMPI+"/mpirun")
	// What the head compiles does not run on another architecture.
	compiles := facts.HasSlurm() && (facts.GetRole() != hpcv1.Role_ROLE_COMPUTE || facts.GetSlurm().GetArch() != "" && facts.GetSlurm().GetArch() != runtime.GOARCH)
	add(compiles, "gcc", "gcc", "/usr/bin/gcc")
	add(compiles, "libc6-dev", "glibc-devel", "/usr/include/stdio.h")
	add(compiles, "libopenmpi-dev", "openmpi-devel", "/usr/lib/*-linux-*/openmpi/include/mpi.h", "/usr/include/openmpi-*/mpi.h")
	add(facts.ServesNFS(), "nfs-kernel-server", "nfs-utils", "/usr/sbin/exportfs")
	add(facts.MountsHome() || slices.ContainsFunc(facts.GetStorage().GetMounts(), storage.IsNFS), "nfs-common", "nfs-utils", "/sbin/mount.nfs")
	add(storage.HasQuotas(facts), "quota", "quota", "/usr/sbin/setquota")
	add(len(facts.Sudoers()) > 0, "sudo", "sudo", "/usr/bin/sudo")
	add(facts.GetHasIdentity() || facts.GetStorage().GetHasManaged(), "nftables", "nftables", "/usr/sbin/nft")
	add(facts.GetAutoscales(), "ca-certificates", "ca-certificates", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
	return software
}
