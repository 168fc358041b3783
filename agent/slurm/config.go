// Package slurm is all that the agent knows about Slurm.
package slurm

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/template"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	configFile = "/etc/slurm/slurm.conf"
	cgroupFile = "/etc/slurm/cgroup.conf"
	mpiFile    = "/etc/slurm/mpi.conf"
	gresFile   = "/etc/slurm/gres.conf"
	// StateDir has the queue, unless that is on a share.
	StateDir = "/var/spool/hpcagent/slurmctld"
	spoolDir = "/var/spool/hpcagent/slurmd"
)

//go:embed slurm.conf.tmpl
var configTemplate string

// configFiles renders Slurm's files, a change of which restarts unit.
func configFiles(facts converge.Facts, plugins plugins, unit string) ([]host.File, error) {
	pools := poolsForNode(facts)
	if facts.IsHead() {
		pools = poolsForController(facts)
	}
	needsJob, computes := facts.GetAccess().GetNeedsJob(), facts.GetRole() == hpcv1.Role_ROLE_COMPUTE
	// Only slurmd loads it, but with any other every command would print a complaint.
	if needsJob && !computes {
		plugins.Proctrack = "proctrack/cgroup"
	}
	if facts.GetGpus() > 0 && plugins.Limits != "" {
		plugins.Limits += "ConstrainDevices=yes\n"
	}
	hasGPUs := slices.ContainsFunc(facts.GetPools(), func(pool *hpcv1.Pool) bool { return pool.GetGpus() > 0 })
	parsed, err := template.New(configFile).Parse(host.Header + configTemplate)
	if err != nil {
		return nil, err
	}
	var config strings.Builder
	err = parsed.Execute(&config, struct {
		Cluster, StateDir, LocalDir, SpoolDir          string
		Heads                                          []*hpcv1.Host
		TakeoverAfter                                  float64
		Plugins                                        any
		Power, Pools                                   []string
		IsHead, HasGPUs, NeedsJob, Accounting, Scratch bool
	}{
		facts.GetCluster(), stateDirOf(facts), StateDir, spoolDir, facts.AllHeads(), takeoverAfter.Seconds(), plugins, powerSettings(facts, plugins.Release), pools,
		facts.IsHead(), hasGPUs, needsJob, facts.GetAccounting() != nil, computes && facts.GetStorage().GetScratch() != "",
	})
	files := []host.File{
		{Path: configFile, Content: withSettings(config.String(), facts.GetSlurmSettings()), Triggers: unit},
		// Without this file Slurm 22.05 launches no task.
		{Path: cgroupFile, Content: host.Header + plugins.Cgroup + plugins.Limits, Triggers: unit},
	}
	if plugins.Fence != "" {
		files = append(files, host.File{Path: mpiFile, Content: host.Header + plugins.Fence, Triggers: unit})
	}
	return files, err
}

// Of these, the admin's options come first, and so win. Ours follow.
var optionLists = []string{"slurmctldparameters", "schedulerparameters", "privatedata"}

// withSettings leaves out the lines that the admin's replace, of which Slurm would complain.
func withSettings(config string, settings []string) string {
	if len(settings) == 0 {
		return config
	}
	nameOf := func(line string) string {
		name, _, _ := strings.Cut(line, "=")
		return strings.ToLower(name)
	}
	replaced := map[string]bool{}
	for _, line := range settings {
		replaced[nameOf(line)] = true
	}
	var merged strings.Builder
	for line := range strings.Lines(config) {
		if name := nameOf(line); !replaced[name] {
			merged.WriteString(line)
		} else if slices.Contains(optionLists, name) {
			_, ours, _ := strings.Cut(strings.TrimSpace(line), "=")
			at := slices.IndexFunc(settings, func(setting string) bool { return nameOf(setting) == name })
			settings = slices.Clone(settings)
			settings[at] += "," + ours
		}
	}
	return merged.String() + "\n# From slurm.settings in the cluster file.\n" + strings.Join(settings, "\n") + "\n"
}

func computePools(facts converge.Facts) []*hpcv1.Pool {
	return slices.DeleteFunc(slices.Clone(facts.GetPools()), func(pool *hpcv1.Pool) bool { return pool.GetRole() != hpcv1.Role_ROLE_COMPUTE })
}

// poolsForNode gives other pools by name alone, so that their first join changes nothing here.
func poolsForNode(facts converge.Facts) []string {
	var lines []string
	for _, pool := range computePools(facts) {
		line := "NodeName=" + nodeRange(pool.GetName(), 1, int(pool.GetCount()))
		if pool.GetName() == facts.GetPool() {
			line += " " + describeShape(pool.GetShape()) + describeGPUs(pool)
		}
		lines = append(lines, line)
	}
	return lines
}

func poolsForController(facts converge.Facts) []string {
	addresses := map[string]string{}
	for _, node := range facts.Joined {
		addresses[node.GetName()] = node.GetAddress()
	}
	var lines []string
	for i, pool := range computePools(facts) {
		shape := cmp.Or(pool.GetShape(), &hpcv1.Shape{Cpus: 1, MemoryMib: 1})
		partition := fmt.Sprintf("PartitionName=%s Nodes=%s DefMemPerCPU=%d",
			pool.GetName(), nodeRange(pool.GetName(), 1, int(pool.GetCount())), max(1, shape.GetMemoryMib()/uint64(shape.GetCpus())))
		if limit := pool.GetTimeLimit(); limit != nil {
			partition += fmt.Sprint(" MaxTime=", int(math.Ceil(limit.AsDuration().Minutes())))
		}
		node := describeShape(shape) + describeGPUs(pool)
		if len(pool.GetFeatures()) > 0 {
			node += " Features=" + strings.Join(pool.GetFeatures(), ",")
		}
		if scaling := pool.GetScaling(); scaling != nil {
			// The autoscaler gives up on a node first, as it knows why.
			partition += fmt.Sprintf(" SuspendTime=%d ResumeTimeout=%d", scaling.GetIdleTime().GetSeconds(), scaling.GetBootTimeout().GetSeconds()+120)
		}
		if i == 0 {
			partition += " Default=YES"
		}
		lines = append(append(lines, controllerNodes(pool, node, addresses)...), partition)
	}
	return lines
}

// controllerNodes gives each joined node its address, and declares the others FUTURE,
// so that slurmctld neither looks their names up nor lists them.
func controllerNodes(pool *hpcv1.Pool, shape string, addresses map[string]string) []string {
	var lines []string
	addressOf := func(index int) string { return addresses[spec.NodeName(pool.GetName(), index)] }
	count := int(pool.GetCount())
	if pool.GetScaling() != nil {
		count = int(pool.GetScaling().GetMin())
	}
	for index := 1; index <= count; index++ {
		if address := addressOf(index); address != "" {
			lines = append(lines, fmt.Sprintf("NodeName=%s NodeAddr=%s %s", spec.NodeName(pool.GetName(), index), address, shape))
			continue
		}
		first := index
		for index < count && addressOf(index+1) == "" {
			index++
		}
		lines = append(lines, fmt.Sprintf("NodeName=%s %s State=FUTURE", nodeRange(pool.GetName(), first, index), shape))
	}
	// Their names always resolve, as their addresses are planned.
	if pool.GetScaling() != nil {
		lines = append(lines, fmt.Sprintf("NodeName=%s %s State=CLOUD", nodeRange(pool.GetName(), count+1, int(pool.GetCount())), shape))
	}
	return lines
}

func nodeRange(pool string, first, last int) string {
	if first == last {
		return spec.NodeName(pool, first)
	}
	return fmt.Sprintf("%s-[%03d-%03d]", pool, first, last)
}

func describeShape(shape *hpcv1.Shape) string {
	topology := ""
	if shape.GetSockets() > 0 {
		topology = fmt.Sprintf(" Sockets=%d CoresPerSocket=%d ThreadsPerCore=%d",
			shape.GetSockets(), shape.GetCoresPerSocket(), shape.GetThreadsPerCore())
	}
	return fmt.Sprintf("CPUs=%d%s RealMemory=%d", shape.GetCpus(), topology, shape.GetMemoryMib())
}

func describeGPUs(pool *hpcv1.Pool) string {
	if pool.GetGpus() == 0 {
		return ""
	}
	return fmt.Sprint(" Gres=gpu:", pool.GetGpus())
}
