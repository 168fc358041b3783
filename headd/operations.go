package headd

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// apply publishes before it returns, so that a status which the caller then asks for already waits for the change.
func (d *Daemon) apply(command *hpcv1.Command) error {
	command.Time = timestamppb.Now()
	err := d.store.Apply(command)
	d.published.publish(d.store)
	return err
}

func (s adminService) GetFile(context.Context, *hpcv1.GetFileRequest) (*hpcv1.GetFileResponse, error) {
	cluster, authority := s.published.current().cluster, s.authority.Load()
	if authority == nil {
		return nil, store.ErrNotConfigured
	}
	pin := authority.Pin()
	return &hpcv1.GetFileResponse{
		File: cluster.GetFile(), Revision: cluster.GetRevision(), Pin: pin[:], HeadPrefix: cluster.GetHeadPrefix(), Orders: cluster.GetOrders(),
		Heads: cluster.GetHeads(),
	}, nil
}

func (s adminService) ChangeKeys(_ context.Context, request *hpcv1.ChangeKeysRequest) (*hpcv1.ChangeKeysResponse, error) {
	authority := s.authority.Load()
	if authority == nil {
		return nil, store.ErrNotConfigured
	}
	fresh, err := authority.Successor(time.Now())
	if err == nil {
		err = s.apply(&hpcv1.Command{Change: &hpcv1.Command_ChangeKeys{ChangeKeys: &hpcv1.ChangeKeysCommand{Request: request, Fresh: fresh}}})
	}
	if err != nil {
		return nil, err
	}
	// With a new authority this ends every node's stream, and each comes back for a new certificate.
	return &hpcv1.ChangeKeysResponse{}, s.openPorts()
}

func (s adminService) RemoveNodes(_ context.Context, request *hpcv1.RemoveNodesRequest) (*hpcv1.RemoveNodesResponse, error) {
	if err := s.handOverIfLeaving(request.GetNames()); err != nil {
		return nil, err
	}
	before := s.otherHeads()
	if err := s.apply(&hpcv1.Command{Change: &hpcv1.Command_RemoveNodes{RemoveNodes: &hpcv1.RemoveNodesCommand{Request: request}}}); err != nil {
		return nil, err
	}
	for _, head := range before {
		if slices.Contains(request.GetNames(), head.GetName()) {
			s.lobby.expel(head.GetId())
		}
	}
	// Its vote must be gone before its machine is.
	return &hpcv1.RemoveNodesResponse{}, s.alignHeads()
}

func (s adminService) Order(_ context.Context, request *hpcv1.OrderRequest) (*hpcv1.OrderResponse, error) {
	return &hpcv1.OrderResponse{}, s.apply(&hpcv1.Command{Change: &hpcv1.Command_Order{Order: request}})
}

func (s adminService) Snapshot(ctx context.Context, request *hpcv1.SnapshotRequest) (*hpcv1.SnapshotResponse, error) {
	if _, err := s.Order(ctx, &hpcv1.OrderRequest{Actor: request.GetActor(), Event: "took a backup"}); err != nil {
		return nil, err
	}
	content, err := s.store.Snapshot()
	return &hpcv1.SnapshotResponse{Store: content}, err
}

func (s adminService) Release(_ context.Context, request *hpcv1.ReleaseRequest) (*hpcv1.ReleaseResponse, error) {
	remove, marks := &hpcv1.RemoveNodesRequest{Actor: request.GetActor()}, s.roster.knownRemoved()
	// Only after a restore do nodes know better than the head.
	if !s.published.current().cluster.GetHolding() {
		return &hpcv1.ReleaseResponse{}, nil
	}
	s.store.View(func(state *store.State) {
		for _, host := range state.Joined {
			if marks[trust.Mark(state.Node(host.GetName()).GetPublicKey())] {
				remove.Names = append(remove.Names, host.GetName())
			}
		}
	})
	command := &hpcv1.RemoveNodesCommand{Request: remove, Release: true}
	return &hpcv1.ReleaseResponse{Removed: remove.GetNames()}, s.apply(&hpcv1.Command{Change: &hpcv1.Command_RemoveNodes{RemoveNodes: command}})
}
