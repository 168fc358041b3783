package slurm

import (
	"context"
	"slices"
	"strings"

	"hpcagent/agent/host"
)

// Tells our drains from an admin's, which are never lifted here.
const leavingReason = "hpcagent is removing this node"

// reasons maps the nodes that the controller lists to why each is out of service. Nodes that never joined are not among them.
func reasons(ctx context.Context) (map[string]string, error) {
	output, err := host.Run(ctx, "sinfo", "--noheader", "--Node", "--format=%N %E")
	listed := map[string]string{}
	for line := range strings.Lines(output) {
		name, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		listed[name] = strings.TrimPrefix(reason, "none")
	}
	return listed, err
}

func update(ctx context.Context, nodes []string, settings ...string) error {
	for batch := range slices.Chunk(nodes, admitBatch) {
		if _, err := host.Run(ctx, "scontrol", append([]string{"update", "NodeName=" + strings.Join(batch, ",")}, settings...)...); err != nil {
			return err
		}
	}
	return nil
}

// Vacate is for root on the head. It keeps new jobs off the nodes, and returns the ids of those that still run there.
func Vacate(ctx context.Context, nodes []string) (jobs []string, err error) {
	// Until a node has joined there is no controller to ask.
	if !(host.Host{}).Exists(configFile) {
		return nil, nil
	}
	listed, err := reasons(ctx)
	if err != nil {
		return nil, err
	}
	var known, inService []string
	for _, node := range nodes {
		reason, isKnown := listed[node]
		if isKnown {
			known = append(known, node)
		}
		if isKnown && reason == "" {
			inService = append(inService, node)
		}
	}
	if err := update(ctx, inService, "State=DRAIN", "Reason="+leavingReason); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(known, admitBatch) {
		output, err := host.Run(ctx, "squeue", "--noheader", "--all", "--format=%A", "--states=RUNNING,SUSPENDED,CONFIGURING", "--nodelist="+strings.Join(batch, ","))
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, strings.Fields(output)...)
	}
	return jobs, nil
}

// Reinstate lifts the drains that Vacate set, for nodes that stay after all.
func Reinstate(ctx context.Context) error {
	listed, err := reasons(ctx)
	if err != nil {
		return err
	}
	var nodes []string
	for node, reason := range listed {
		if reason == leavingReason {
			nodes = append(nodes, node)
		}
	}
	return update(ctx, nodes, "State=RESUME")
}
