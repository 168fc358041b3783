package headd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hpcagent/headd/replica"
	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// The heads that live are connected within this time of an election.
const followPatience = 3 * time.Second

// alignHeads does nothing unless this head leads several.
func (d *Daemon) alignHeads() error {
	group := d.heads.group.Load()
	if group == nil || !d.leads() {
		return nil
	}
	d.aligning.Lock()
	defer d.aligning.Unlock()
	var heads []*hpcv1.HeadRecord
	d.store.View(func(state *store.State) { heads = state.Cluster.GetHeads() })
	return group.Align(heads, d.roster.has)
}

// handOverIfLeaving returns nil only if this head stays.
func (d *Daemon) handOverIfLeaving(leaving []string) error {
	if !slices.Contains(leaving, d.heads.name) {
		return nil
	}
	if group := d.heads.group.Load(); group != nil {
		for _, head := range d.published.current().cluster.GetHeads() {
			if group.Votes()[head.GetId()] && d.roster.has(head.GetName()) && !slices.Contains(leaving, head.GetName()) {
				return group.HandOver(head)
			}
		}
	}
	return hpcv1.Refuse(hpcv1.Reason_REASON_UNSAFE_CHANGE, "%s stays, as no other head is up to take over", d.heads.name)
}

// otherHeads are those that have a machine, as far as this head's copy of the store says.
func (d *Daemon) otherHeads() []*hpcv1.HeadRecord {
	return slices.DeleteFunc(slices.Clone(d.published.current().cluster.GetHeads()), func(head *hpcv1.HeadRecord) bool {
		return head.GetId() == "" || head.GetName() == d.heads.name
	})
}

func (d *Daemon) errNoLeader() error {
	var others []string
	for _, head := range d.otherHeads() {
		others = append(others, head.GetName())
	}
	if len(others) == 0 {
		return hpcv1.Refuse(hpcv1.Reason_REASON_NO_LEADER, "%s has not heard from a leading head yet; the heads must reach each other's port %d", d.heads.name, hpcv1.PeerPort)
	}
	remedy := "'hpcagent node replace --gone " + others[0] + "'"
	if len(others) > 1 {
		remedy = "'hpcagent node remove --gone " + strings.Join(others, " ") + "' here"
	}
	return hpcv1.Refuse(hpcv1.Reason_REASON_NO_LEADER, "changes are paused, and jobs go on: %s does not reach %s. Mend that or, for a loss that is for good, run %s",
		d.heads.name, strings.Join(others, " or "), remedy)
}

func (s adminService) ConfirmGone(ctx context.Context, request *hpcv1.ConfirmGoneRequest) (*hpcv1.ConfirmGoneResponse, error) {
	s.heads.mutex.Lock()
	defer s.heads.mutex.Unlock()
	group := s.heads.group.Load()
	if group == nil || group.Term().Leader != "" {
		return &hpcv1.ConfirmGoneResponse{}, nil
	}
	gone := slices.DeleteFunc(s.otherHeads(), func(head *hpcv1.HeadRecord) bool { return !slices.Contains(request.GetNames(), head.GetName()) })
	if len(gone) < len(s.otherHeads()) {
		return nil, s.errNoLeader()
	}
	if err := group.CheckGone(context.WithoutCancel(ctx), gone); err != nil {
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_NO_LEADER, "nothing was changed: %v", err)
	}
	s.config.Log.Warn("going on alone, as an admin has confirmed that these are gone: " + spec.Few(request.GetNames()))
	err := s.store.Replicate(func() (func(*hpcv1.Command) error, error) {
		closeErr := group.Close()
		propose, err := s.openGroup(replica.OpenAlone, group.Seat())
		return propose, errors.Join(closeErr, err)
	})
	if err != nil {
		return nil, fmt.Errorf("%w; restart hpcagent-headd", err)
	}
	return &hpcv1.ConfirmGoneResponse{}, nil
}

// headMembers lists the leader first.
func (d *Daemon) headMembers(view *view) (members []*hpcv1.Member) {
	heads, group := view.cluster.GetHeads(), d.heads.group.Load()
	if len(heads) == 0 {
		heads = []*hpcv1.HeadRecord{{Name: spec.HeadName, Address: view.head.Addr().String(), Id: spec.HeadName}}
	}
	for _, head := range heads {
		name := head.GetName()
		member := &hpcv1.Member{Host: &hpcv1.Host{Name: name, Address: head.GetAddress()}, Role: hpcv1.Role_ROLE_HEAD, SshHostKey: head.GetSshHostKey()}
		var planned *hpcv1.NodeRecord
		if head.GetId() == "" {
			planned = &hpcv1.NodeRecord{TokenHash: head.GetTokenHash()}
		}
		d.roster.describe(member, planned, view.generation(nil))
		if group != nil && member.GetState() == hpcv1.MemberState_MEMBER_STATE_READY && !group.Votes()[head.GetId()] {
			member.State, member.Reason = hpcv1.MemberState_MEMBER_STATE_CONFIGURING, "catching up"
		}
		settled := time.Since(d.heads.reign.Load().began) >= followPatience
		if member.Lost = settled && name != d.heads.name && member.GetState() == hpcv1.MemberState_MEMBER_STATE_OFFLINE; member.GetLost() {
			member.Reason = strings.Replace(member.GetReason(), hpcv1.NotConnectedYet, "it has not been heard from since "+d.heads.name+" took the lead", 1)
		}
		if head.GetRemoved() {
			member.State, member.Lost, member.Reason = hpcv1.MemberState_MEMBER_STATE_OFFLINE, true, "it was taken out; 'hpcagent node replace "+name+"' makes it anew"
		}
		if name == d.heads.name {
			members = slices.Insert(members, 0, member)
		} else if planned == nil || view.file.Provisioned() {
			members = append(members, member)
		}
	}
	remark := func(step, detail string) {
		members[0].Steps = append(slices.Clip(members[0].GetSteps()), &hpcv1.Step{Name: step, State: hpcv1.StepState_STEP_STATE_DONE, Detail: detail})
	}
	if count := *view.file.Head.Count; len(members) < count {
		remark("heads", fmt.Sprintf("%d of %d have joined; 'hpcagent token --head' lets in another", len(members), count))
	} else if count > 1 && view.controller.GetInCharge() != "" {
		remark("heads", "it leads, and Slurm's controller is on "+view.controller.GetInCharge())
	}
	// Jobs do not need Vault, so trouble with it is a remark and leaves the head ready.
	if trouble := d.vaultTrouble.Load(); trouble != nil {
		remark("vault", *trouble)
	}
	return members
}
