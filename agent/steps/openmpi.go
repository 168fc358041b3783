package steps

import (
	"context"
	"errors"
	"fmt"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// Enterprise Linux keeps OpenMPI off the PATH.
const enterpriseMPI = "/usr/lib64/openmpi/bin"

// OpenMPI keeps MPI on the cluster's network, and makes it count CPUs as Slurm does: by hardware thread.
func OpenMPI(machine host.Host) converge.Step {
	run := func(_ context.Context, facts converge.Facts) (string, error) {
		folder := machine.Find("/etc/openmpi", "/etc/openmpi-*")
		if folder == "" {
			return "", errors.New("OpenMPI has no folder of settings under /etc; install the distribution's package")
		}
		if machine.Exists(enterpriseMPI) {
			profile := host.File{Path: "/etc/profile.d/hpcagent-openmpi.sh", Content: host.Header + "PATH=$PATH:" + enterpriseMPI + "\n"}
			if err := machine.Write(profile); err != nil {
				return "", err
			}
		}
		// From version 5 on, mpirun is PRRTE, with a file and names of its own.
		launcherFile := folder + "/prte-mca-params.conf"
		library, launcher := mpiSettings(facts.GetNetwork(), machine.Exists(launcherFile))
		if launcher != "" {
			if err := machine.WriteBlock(launcherFile, launcher); err != nil {
				return "", err
			}
		}
		return "", machine.WriteBlock(folder+"/openmpi-mca-params.conf", library)
	}
	return converge.Step{Name: "openmpi", Needs: []string{"packages"}, Run: run}
}

func mpiSettings(network string, hasPRRTE bool) (library, launcher string) {
	library = fmt.Sprintf("btl_tcp_if_include = %s\n", network)
	if hasPRRTE {
		return library, fmt.Sprintf("prte_if_include = %s\nprte_set_default_slots = hwthreads\nrmaps_default_mapping_policy = :hwtcpus\n", network)
	}
	return library + fmt.Sprintf("oob_tcp_if_include = %s\nhwloc_base_use_hwthreads_as_cpus = 1\n", network), ""
}
