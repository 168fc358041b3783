// Package slurm is all that the agent knows about Slurm.
package slurm

import (
	"cmp"
	_ "embed"
	"fmt"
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
	stateDir   = "/var/spool/hpcagent/slurmctld"
	spoolDir   = "/var/spool/hpcagent/slurmd"
)

//go:embed slurm.conf.tmpl
var configTemplate string

type partition struct {
	Name, Range  string
	Nodes        []string
	MemoryPerCPU uint64
	Default      bool
}

// configFiles renders Slurm's files, a change of which restarts unit.
func configFiles(facts converge.Facts, plugins plugins, unit string) ([]host.File, error) {
	addresses := map[string]string{}
	for _, node := range facts.Joined {
		addresses[node.GetName()] = node.GetAddress()
	}
	var partitions []partition
	for i, pool := range facts.GetPools() {
		shape := cmp.Or(pool.GetShape(), &hpcv1.Shape{Cpus: 1, MemoryMib: 1})
		added := partition{
			Name: pool.GetName(), Range: nodeRange(pool.GetName(), 1, int(pool.GetCount())),
			MemoryPerCPU: max(1, shape.GetMemoryMib()/uint64(shape.GetCpus())), Default: i == 0,
		}
		added.Nodes = []string{"NodeName=" + added.Range + " " + describeShape(shape)}
		if facts.IsHead() {
			added.Nodes = controllerNodes(pool, describeShape(shape), addresses)
		}
		partitions = append(partitions, added)
	}
	parsed, err := template.New(configFile).Parse(host.Header + configTemplate)
	if err != nil {
		return nil, err
	}
	var config strings.Builder
	err = parsed.Execute(&config, struct {
		Cluster, StateDir, SpoolDir string
		Head                        *hpcv1.Host
		Plugins                     any
		Partitions                  []partition
	}{facts.GetCluster(), stateDir, spoolDir, facts.GetHead(), plugins, partitions})
	return []host.File{
		{Path: configFile, Content: config.String(), Triggers: unit},
		// Without this file Slurm 22.05 launches no task.
		{Path: cgroupFile, Content: host.Header + plugins.Cgroup, Triggers: unit},
	}, err
}

// controllerNodes gives each joined node its address, and declares the others FUTURE,
// so that slurmctld neither looks their names up nor lists them.
func controllerNodes(pool *hpcv1.Pool, shape string, addresses map[string]string) []string {
	var lines []string
	addressOf := func(index int) string { return addresses[spec.NodeName(pool.GetName(), index)] }
	for index, count := 1, int(pool.GetCount()); index <= count; index++ {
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
