package agent

import (
	"hpcagent/agent/converge"
	"hpcagent/agent/directory"
	"hpcagent/agent/gpu"
	"hpcagent/agent/host"
	"hpcagent/agent/munge"
	"hpcagent/agent/slurm"
	"hpcagent/agent/slurm/accounting"
	"hpcagent/agent/steps"
	"hpcagent/agent/storage"
	"hpcagent/agent/users"
	"hpcagent/proto/hpcv1"
)

func (a *Agent) commonSteps(systemd *host.Systemd, hostsApplied func(joined int)) []converge.Step {
	machine := systemd.Host
	return []converge.Step{
		steps.Network(),
		steps.Neighbours(machine),
		steps.Firewall(machine),
		slurm.Fence(),
		steps.Hostname(machine),
		steps.Hosts(machine, hostsApplied),
		steps.Packages(machine),
		steps.ExtraPackages(machine),
		storage.Disk(machine),
		users.Step(machine),
		steps.SSH(systemd),
		steps.Logins(machine),
		munge.Step(systemd, CurrentBinary, a.timeOnHead).OnlyIf(converge.Facts.HasSlurm),
		steps.NFSPort(systemd),
		storage.Home(machine),
		storage.Mounts(machine),
		storage.Health(),
		storage.Grow(machine),
		storage.Quotas(machine),
		steps.Space(machine),
		steps.OpenMPI(machine).OnlyIf(converge.Facts.HasSlurm),
		steps.SharedMemory(systemd).OnlyIf(converge.Facts.HasSlurm),
	}
}

func (a *Agent) headSteps(systemd *host.Systemd) []converge.Step {
	machine, scheduler := systemd.Host, &slurm.Slurm{Systemd: systemd, Binary: CurrentBinary, Warden: a.warden}
	all := append(a.commonSteps(systemd, a.admission.resolved),
		steps.Clock(a.timeOnHead).OnlyIf(func(facts converge.Facts) bool { return !facts.Leads() }),
		storage.Exports(systemd, a.admission.exported),
		directory.Server(systemd),
		directory.Client(systemd, "ldap-server"),
		directory.Homes(machine),
		scheduler.Install(a.admission.installed),
		accounting.Daemon(systemd),
	)
	return append(all,
		steps.Scripts(machine, namesOf(all)),
		scheduler.Controller([]string{"network", "hostname", "hosts", "disk", "munge", "slurm-packages", "accounting"}, a.admission.scheduled),
		accounting.Shares(),
		steps.Autoscaler(systemd, CurrentBinary),
		steps.Schedules(systemd, CurrentBinary),
		a.upgradeStep(systemd),
		steps.SystemUpdate(machine),
	)
}

func (a *Agent) nodeSteps(systemd *host.Systemd) []converge.Step {
	machine, scheduler := systemd.Host, &slurm.Slurm{Systemd: systemd}
	all := append(a.commonSteps(systemd, func(int) {}),
		storage.Exports(systemd, func(int) {}).OnlyIf(converge.Facts.IsStorageNode),
		steps.Clock(a.timeOnHead),
		steps.SMT(machine),
		gpu.Step(machine, scheduler.UseGPUs),
		directory.Client(systemd),
		directory.Homes(machine),
		scheduler.Install(func(*hpcv1.SlurmInstall) {}),
	)
	all = append(all, steps.Scripts(machine, namesOf(all)))
	// A node takes jobs only after everything else has passed.
	return append(all, scheduler.Node(namesOf(all), munge.Unit), steps.Spot(), a.upgradeStep(systemd), steps.SystemUpdate(machine))
}

func namesOf(steps []converge.Step) (names []string) {
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return names
}
