package slurm

import (
	"slices"
	"strings"

	"hpcagent/agent/host"
)

// plugins are those that work on one host.
type plugins struct {
	Release, Proctrack, Task, MPI string
	// The content of cgroup.conf. There are no limits without controllers.
	Cgroup, Limits string
	// The content of mpi.conf. It is empty where the admin has written that file.
	Fence string
	// What the admin should know about a choice that is second best.
	Remarks []string
}

func (p plugins) remark() string { return strings.Join(p.Remarks, "; ") }

func hasPlugin(machine host.Host, name string) bool {
	return machine.Find("/usr/lib/*-linux-*/slurm-wlm/"+name+".so", "/usr/lib64/slurm/"+name+".so", "/usr/lib/slurm/"+name+".so") != ""
}

func choosePlugins(machine host.Host, release string) plugins {
	chosen := plugins{Release: release, Proctrack: "proctrack/cgroup", Task: "task/cgroup,task/affinity", MPI: "pmix", Limits: "ConstrainCores=yes\nConstrainRAMSpace=yes\n"}
	controllers := machine.Words("/sys/fs/cgroup/cgroup.controllers")
	switch {
	case slices.Contains(controllers, "cpuset") && slices.Contains(controllers, "memory") && hasPlugin(machine, "cgroup_v2"):
		chosen.Cgroup = "CgroupPlugin=cgroup/v2\n"
	case hasVersion1Controllers(machine) && hasPlugin(machine, "cgroup_v1"):
		chosen.Cgroup = "CgroupPlugin=cgroup/v1\n"
	default:
		chosen.Proctrack, chosen.Task, chosen.Cgroup, chosen.Limits = "proctrack/linuxproc", "task/none", "CgroupPlugin=disabled\n", ""
		// Older releases cannot switch the plugin off, but their v1 plugin loads without touching a cgroup.
		if release < "23.11" {
			chosen.Cgroup = "CgroupPlugin=cgroup/v1\n"
		}
		chosen.Remarks = append(chosen.Remarks, "no usable cgroup controllers, so jobs are not held to their CPUs, memory and GPUs")
	}
	if !hasPlugin(machine, "mpi_pmix") {
		chosen.MPI = "none"
		if hasPlugin(machine, "mpi_pmi2") {
			chosen.MPI = "pmi2"
		}
		chosen.Remarks = append(chosen.Remarks, "this Slurm has no PMIx plugin, so start OpenMPI programs with mpirun, not srun")
	}
	// Slurm's default, a tree, can let a rank out of a barrier that another has not reached, and OpenMPI 5 then crashes in MPI_Init.
	if old, _ := machine.Read(mpiFile); chosen.MPI == "pmix" && (old == "" || strings.HasPrefix(old, host.Header)) {
		chosen.Fence = "PMIxCollFence=ring\n"
	}
	return chosen
}

func hasVersion1Controllers(machine host.Host) bool {
	return !slices.ContainsFunc([]string{"cpuset", "memory", "freezer"}, func(controller string) bool {
		return !machine.Exists("/sys/fs/cgroup/" + controller + "/tasks")
	})
}
