package headd

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// noteController stores what the heads' agents have put into effect. report is nil if the agent has gone.
func (d *Daemon) noteController(from *presence, report *hpcv1.Controller) error {
	d.agreeing.Lock()
	defer d.agreeing.Unlock()
	var stored *hpcv1.Controller
	var heads int
	d.store.View(func(state *store.State) { stored, heads = state.Controller, len(state.Cluster.GetHeads()) })
	if heads > 0 {
		report = d.roster.agree(stored, d.heads.name, heads, from, report)
	}
	if report == nil || proto.Equal(report, stored) {
		return nil
	}
	return d.store.Apply(&hpcv1.Command{Time: timestamppb.Now(), Change: &hpcv1.Command_Controller{Controller: report}})
}

// agree makes one report of all heads'. The newest news says who is in charge, as a head that is frozen goes on claiming it.
func (r *roster) agree(stored *hpcv1.Controller, leader string, heads int, from *presence, report *hpcv1.Controller) *hpcv1.Controller {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	inCharge := stored.GetInCharge()
	if report.GetInCharge() != from.controller.GetInCharge() {
		inCharge = cmp.Or(report.GetInCharge(), inCharge)
	}
	from.controller = report
	reportOf := func(name string) *hpcv1.Controller {
		if agent := r.present[name]; agent != nil {
			return agent.controller
		}
		return nil
	}
	agreed := proto.CloneOf(cmp.Or(reportOf(inCharge), reportOf(leader), report))
	if agreed == nil {
		return nil
	}
	agreed.InCharge = inCharge
	names := spec.AllHeadNames()
	for place, name := range names {
		own := reportOf(name)
		// A controller that took over without knowing a node would kill the jobs there.
		if len(own.GetPools()) > 0 && r.present[name].state != hpcv1.MemberState_MEMBER_STATE_FAILED {
			agreed.Admitted = max(stored.GetAdmitted(), min(agreed.GetAdmitted(), own.GetAdmitted()))
		}
		wasInCharge := name == stored.GetInCharge() || slices.Contains(stored.GetDeposed(), name)
		// Slurm's clients would wait for it at every call. Of two heads, it may have to take over with no leader to lift the fence.
		inTheWay := heads > 2 && own == nil && place < slices.Index(names, inCharge)
		if inTheWay || wasInCharge && name != inCharge && (own == nil || own.GetInCharge() == name) {
			agreed.Deposed = append(agreed.Deposed, name)
		}
	}
	return agreed
}

// heads is nil for one head that keeps Slurm's state by itself.
func (v *view) heads() *hpcv1.Heads {
	if len(v.cluster.GetHeads()) == 0 && v.cluster.GetSharedState() == "" {
		return nil
	}
	heads := &hpcv1.Heads{SharedState: v.cluster.GetSharedState(), StateInUse: v.controller.GetInCharge() != ""}
	for _, head := range v.cluster.GetHeads() {
		heads.All = append(heads.All, v.headHost(head.GetName()))
		if head.GetId() == "" || slices.Contains(v.controller.GetDeposed(), head.GetName()) {
			heads.Fenced = append(heads.Fenced, head.GetAddress())
		}
	}
	return heads
}
