package slurm

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hpcagent/agent/host"
)

// Each kind of drain that hpcagent sets has its own start of a reason, and lifts no other. An admin's is never lifted unasked.
const (
	vacatedReason = "hpcagent is changing this node"
	unfitReason   = "hpcagent: "
)

// hasController is false until a node has joined, and in a cluster with no scheduler.
func hasController() bool {
	config, _ := host.Host{}.Read(configFile)
	return strings.HasPrefix(config, host.Header)
}

// reasons maps the nodes that the controller lists to why each is out of service. Nodes that never joined are not among them.
func reasons(ctx context.Context) (map[string]string, error) {
	if !hasController() {
		return nil, nil
	}
	output, err := host.Run(ctx, "sinfo", "--noheader", "--all", "--Node", "--format=%N %T %E")
	return parseReasons(output), err
}

// parseReasons counts only drains. The reason for which Slurm itself takes a node down goes when the node is back.
func parseReasons(output string) map[string]string {
	listed := map[string]string{}
	for line := range strings.Lines(output) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); len(fields) == 3 && strings.HasPrefix(fields[1], "drain") {
			listed[fields[0]] = fields[2]
		} else if len(fields) > 1 {
			listed[fields[0]] = ""
		}
	}
	return listed
}

func update(ctx context.Context, nodes []string, settings ...string) error {
	for batch := range slices.Chunk(nodes, admitBatch) {
		if _, err := host.Run(ctx, "scontrol", append([]string{"update", "NodeName=" + strings.Join(batch, ",")}, settings...)...); err != nil {
			return err
		}
	}
	return nil
}

// undrain goes by the outcome. For a node that has not registered since the controller started, Slurm lifts the drain and reports an error.
func undrain(ctx context.Context, nodes []string) error {
	for batch := range slices.Chunk(nodes, admitBatch) {
		if err := update(ctx, batch, "State=UNDRAIN"); err != nil {
			listed, listErr := reasons(ctx)
			if listErr != nil || slices.ContainsFunc(batch, func(node string) bool { return listed[node] != "" }) {
				return err
			}
		}
	}
	return nil
}

var notInReason = regexp.MustCompile(`[[:cntrl:]"]+`)

func asReason(text string) string {
	const longest = 200
	return strings.TrimSpace(strings.ToValidUTF8(notInReason.ReplaceAllString(text[:min(len(text), longest)], " "), ""))
}

// Drain keeps new jobs off nodes, in an admin's name. Like all here, it is for root on the head.
func Drain(ctx context.Context, nodes []string, reason string) error {
	return update(ctx, nodes, "State=DRAIN", "Reason="+asReason(reason))
}

// Resume lifts any drain of these nodes, and passes over those that have none.
func Resume(ctx context.Context, nodes []string) error {
	listed, err := reasons(ctx)
	return errors.Join(err, undrain(ctx, slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return listed[node] == "" })))
}

// Jobs returns the ids of the jobs that run on any of the nodes.
func Jobs(ctx context.Context, nodes []string) (jobs []string, err error) {
	listed, err := reasons(ctx)
	if err != nil {
		return nil, err
	}
	known := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { _, isKnown := listed[node]; return !isKnown })
	for batch := range slices.Chunk(known, admitBatch) {
		output, err := host.Run(ctx, "squeue", "--noheader", "--all", "--format=%A", "--states=RUNNING,SUSPENDED,CONFIGURING", "--nodelist="+strings.Join(batch, ","))
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, strings.Fields(output)...)
	}
	return jobs, nil
}

// Vacate keeps new jobs off the nodes until Reinstate, and returns those that still run there.
func Vacate(ctx context.Context, nodes []string) (jobs []string, err error) {
	listed, err := reasons(ctx)
	if err != nil {
		return nil, err
	}
	// One that is drained as unfit would take jobs again as soon as it is well.
	inService := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		reason, isKnown := listed[node]
		return !isKnown || reason != "" && !strings.HasPrefix(reason, unfitReason) && !strings.HasPrefix(reason, scalingReason)
	})
	if err := Drain(ctx, inService, vacatedReason); err != nil {
		return nil, err
	}
	return Jobs(ctx, nodes)
}

// Reinstate lifts the drains that Vacate has set.
func Reinstate(ctx context.Context) error {
	listed, err := reasons(ctx)
	maps.DeleteFunc(listed, func(_, reason string) bool { return reason != vacatedReason })
	return errors.Join(err, undrain(ctx, slices.Sorted(maps.Keys(listed))))
}

// DrainUnfit drains the nodes that troubled gives a cause for, and lifts such drains of the nodes that it does not list.
func DrainUnfit(ctx context.Context, troubled map[string]string) error {
	return changeUnfit(ctx, troubled, true)
}

// HoldBack drains nodes until they are next ready.
func HoldBack(ctx context.Context, nodes []string, cause string) error {
	troubled := map[string]string{}
	for _, node := range nodes {
		troubled[node] = cause
	}
	return changeUnfit(ctx, troubled, false)
}

func changeUnfit(ctx context.Context, troubled map[string]string, resumeOthers bool) error {
	listed, err := reasons(ctx)
	var well []string
	byReason := map[string][]string{}
	for node, reason := range listed {
		cause, isTroubled := troubled[node]
		switch wanted, ours := asReason(unfitReason+cause), strings.HasPrefix(reason, unfitReason); {
		case ours && !isTroubled && resumeOthers:
			well = append(well, node)
		case cause != "" && (reason == "" || ours && reason != wanted):
			byReason[wanted] = append(byReason[wanted], node)
		}
	}
	for reason, nodes := range byReason {
		err = errors.Join(err, Drain(ctx, nodes, reason))
	}
	return errors.Join(err, undrain(ctx, well))
}
