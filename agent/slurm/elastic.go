package slurm

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// ElasticNode is the controller's view of one.
type ElasticNode struct {
	Name   string
	flags  []string
	reason string
}

func (n ElasticNode) is(flags ...string) bool {
	return slices.ContainsFunc(n.flags, func(flag string) bool { return slices.Contains(flags, flag) })
}

func (n ElasticNode) isOff() bool { return n.is("powered_down", "powering_down") }

// ElasticNodes asks the controller.
func ElasticNodes(ctx context.Context) ([]ElasticNode, error) {
	output, err := host.Run(ctx, "sinfo", "--noheader", "--all", "--Node", "--Format=NodeList:0|,StateComplete:0|,Reason:0")
	return parseElastic(output), err
}

func parseElastic(output string) (nodes []ElasticNode) {
	for line := range strings.Lines(output) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 3); len(fields) == 3 {
			if node := (ElasticNode{fields[0], strings.Split(strings.ToLower(fields[1]), "+"), fields[2]}); node.is("cloud") {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// Differences is what brings the controller and the head daemon's leases into line.
type Differences struct {
	// For the head daemon: what a call of Slurm's would have told it, had it got through.
	Resume, Suspend []string

	// Nodes whose jobs must be requeued, as they have no machine and will get none.
	abandoned []string
	// Those of them that stay allocated even so. Slurm saves nodes and jobs apart, and a power cut can fall between the two.
	stuck []string
	// Nodes that are allocated and yet off. Most are about to be started, but after such a power cut one may have a job that would never end.
	dormant []string
	// Nodes that must not be picked, by why; and those that may be again.
	barred         map[string][]string
	unbarred, down []string
	// Slurm marks a node that is off as not responding when it is resumed, and from its next reload on would never start it.
	// Powering it down again clears the mark.
	unheard []string
}

// A machine that takes longer to delete would hold up the next job on its node, while other nodes are free.
const slowDeletion = 20 * time.Second

// Compare needs a fleet that is newer than the nodes, as a job is killed only for a lease that has ended.
func Compare(nodes []ElasticNode, fleet *hpcv1.Fleet) (d Differences) {
	d.barred = map[string][]string{}
	leases := map[string]*hpcv1.Lease{}
	for _, lease := range fleet.GetLeases() {
		leases[lease.GetName()] = lease
	}
	for _, node := range nodes {
		pool, _ := spec.SplitNodeName(node.Name)
		lease, closed, off := leases[node.Name], fleet.Pool(pool).GetClosed(), node.isOff()
		if node.is("powered_down") && node.is("allocated", "mixed") {
			d.dormant = append(d.dormant, node.Name)
		}
		switch {
		case off && lease.Live():
			d.Suspend = append(d.Suspend, node.Name)
		case !off && !lease.Live() && node.is("powering_up") && closed == "":
			d.Resume = append(d.Resume, node.Name)
		case !off && !lease.Live():
			d.abandoned = append(d.abandoned, node.Name)
			if node.is("allocated") && node.is("power_down") {
				d.stuck = append(d.stuck, node.Name)
			}
		}
		if closed == "" && lease != nil && !lease.Live() && fleet.GetTime().AsTime().Sub(lease.GetSince().AsTime()) > slowDeletion {
			closed = "its last machine is still being deleted"
		}
		// A drain of anyone else's stays as it is.
		reason, drained := asReason(scalingReason+closed), node.is("drain")
		switch ours := drained && strings.HasPrefix(node.reason, scalingReason); {
		case !off || drained && !ours:
		case closed != "" && (!drained || node.reason != reason):
			d.barred[reason] = append(d.barred[reason], node.Name)
		case closed == "" && node.is("down"):
			d.down = append(d.down, node.Name)
		case closed == "" && ours:
			d.unbarred = append(d.unbarred, node.Name)
		case closed == "" && lease == nil && node.is("idle") && node.is("not_responding") && !node.is("power_down"):
			d.unheard = append(d.unheard, node.Name)
		}
	}
	return d
}

// Unsettled reports whether Slurm has yet to move nodes on that must then be looked at again.
func (d Differences) Unsettled() bool { return len(d.abandoned) > 0 }

// Apply does Slurm's part. Nodes are barred first, so that the jobs that are requeued do not go straight to others that cannot start.
func (d Differences) Apply(ctx context.Context) (err error) {
	for reason, nodes := range d.barred {
		err = errors.Join(err, Drain(ctx, nodes, reason))
	}
	err = errors.Join(err, undrain(ctx, d.unbarred), update(ctx, d.down, "State=RESUME"), PowerDown(ctx, d.unheard))
	stranded, strandedErr := strandedAmong(ctx, d.dormant)
	partners, partnersErr := partnersOf(ctx, d.abandoned)
	return errors.Join(err, strandedErr, partnersErr, update(ctx, slices.Concat(d.abandoned, stranded), "State=POWER_DOWN_FORCE"), PowerDown(ctx, partners),
		update(ctx, d.stuck, "State=DOWN", "Reason="+scalingReason+"it has no machine"))
}

// strandedAmong finds the nodes that are off while a job runs on them.
func strandedAmong(ctx context.Context, dormant []string) ([]string, error) {
	return sharingJobs(ctx, dormant, "RUNNING", func(node ElasticNode, given bool) bool { return given && node.is("powered_down") })
}

// partnersOf finds the nodes that were started for the same jobs. Without the others they would only bill.
func partnersOf(ctx context.Context, abandoned []string) ([]string, error) {
	return sharingJobs(ctx, abandoned, "CONFIGURING", func(node ElasticNode, given bool) bool { return !given && !node.isOff() })
}

// sharingJobs picks from the elastic nodes of the jobs in that state that have any of these. It sees the nodes as they are after the jobs.
func sharingJobs(ctx context.Context, names []string, state string, pick func(node ElasticNode, given bool) bool) (picked []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	given, inJob := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		given[name] = true
	}
	output, err := host.Run(ctx, "squeue", "--noheader", "--all", "--states="+state, "--format=%N")
	for list := range strings.FieldsSeq(output) {
		if job, _ := ExpandNodes(list); slices.ContainsFunc(job, func(name string) bool { return given[name] }) {
			for _, name := range job {
				inJob[name] = true
			}
		}
	}
	nodes, listErr := ElasticNodes(ctx)
	for _, node := range nodes {
		if inJob[node.Name] && pick(node, given[node.Name]) {
			picked = append(picked, node.Name)
		}
	}
	return picked, errors.Join(err, listErr)
}

// ExplainWaits tells the jobs that wait for a pool why it starts no node. Slurm lets nobody write a job's reason, so it is the admin's comment.
func ExplainWaits(ctx context.Context, fleet *hpcv1.Fleet) error {
	output, err := host.Run(ctx, "squeue", "--noheader", "--all", "--states=PENDING,RUNNING", "--Format=ArrayJobID:0|,StateCompact:0|,Partition:0|,admin_comment:0")
	byComment := map[string][]string{}
	for line := range strings.Lines(output) {
		fields := append(strings.SplitN(strings.TrimSpace(line), "|", 4), "", "", "")
		old, comment := strings.TrimPrefix(fields[3], "(null)"), ""
		for pool := range strings.SplitSeq(fields[2], ",") {
			if closed := fleet.Pool(pool).GetClosed(); closed != "" && fields[1] == "PD" {
				comment = asReason(scalingReason + closed)
			}
		}
		if old != comment && (old == "" || strings.HasPrefix(old, scalingReason)) {
			byComment[comment] = append(byComment[comment], fields[0])
		}
	}
	for comment, jobs := range byComment {
		// The first are the next to run, and each costs the controller a call.
		const explained = 200
		_, _ = host.Run(ctx, "scontrol", "update", "JobId="+strings.Join(jobs[:min(len(jobs), explained)], ","), "AdminComment="+comment) // one may just have ended
	}
	return err
}
