package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"hpcagent/proto/hpcv1"
)

// Votes says for each member's id whether it votes.
func (g *Group) Votes() map[string]bool {
	votes := map[string]bool{}
	for _, server := range g.raft.GetConfiguration().Configuration().Servers {
		votes[string(server.ID)] = server.Suffrage == raft.Voter
	}
	return votes
}

func (g *Group) others() []raft.Server {
	return slices.DeleteFunc(slices.Clone(g.raft.GetConfiguration().Configuration().Servers), func(server raft.Server) bool { return string(server.ID) == g.seat.GetId() })
}

// CheckGone returns nil only if this head has a vote, and every other member is among the heads and does not answer.
func (g *Group) CheckGone(ctx context.Context, heads []*hpcv1.HeadRecord) error {
	if !g.Votes()[g.seat.GetId()] {
		return errors.New("this head has no vote, so it may lack changes")
	}
	for _, server := range g.others() {
		if !slices.ContainsFunc(heads, func(head *hpcv1.HeadRecord) bool { return head.GetId() == string(server.ID) }) {
			return fmt.Errorf("the head at %s is not among those named", server.Address)
		}
		if connection, err := g.peers.dial(ctx, server.Address, raftProtocol); err == nil {
			return errors.Join(fmt.Errorf("the head at %s is not gone: its daemon answers", server.Address), connection.Close())
		}
	}
	return nil
}

// Align is for the leader. It makes the heads the members. One gets its vote only once it is up,
// as a second voter that never starts would stop the first.
func (g *Group) Align(heads []*hpcv1.HeadRecord, isUp func(name string) bool) (err error) {
	votes := g.Votes()
	for id := range votes {
		if id != g.seat.GetId() && !slices.ContainsFunc(heads, func(head *hpcv1.HeadRecord) bool { return head.GetId() == id }) {
			err = errors.Join(err, g.raft.RemoveServer(raft.ServerID(id), 0, 0).Error())
		}
	}
	for _, head := range heads {
		id, address := raft.ServerID(head.GetId()), addressOf(head.GetAddress())
		switch hasVote, isMember := votes[head.GetId()]; {
		case id == "" || hasVote:
		case !isMember:
			err = errors.Join(err, g.raft.AddNonvoter(id, address, 0, 0).Error())
		case isUp(head.GetName()):
			err = errors.Join(err, g.raft.AddVoter(id, address, 0, 0).Error())
		}
	}
	return unavailable(err)
}

// HandOver has another head lead. It always returns an error, which has the caller try again there.
func (g *Group) HandOver(to *hpcv1.HeadRecord) error {
	err := g.raft.LeadershipTransferToServer(raft.ServerID(to.GetId()), addressOf(to.GetAddress())).Error()
	return unavailable(errors.Join(err, raft.ErrNotLeader))
}
