package headd

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

var (
	errReplaced = errors.New("another connection has the same identity; was this machine cloned?")
	errRemoved  = hpcv1.Refuse(hpcv1.Reason_REASON_NOT_ALLOWED, "the head does not know this node: it was removed, or has joined since the backup that the head was restored from")
)

func (s nodeService) Sync(stream hpcv1.NodeService_SyncServer) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := checkProtocol(hello.GetProtocol()); err != nil {
		return err
	}
	who := callerOf(stream.Context())
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	presence := s.roster.connect(who.name(), hello, cancel)
	defer s.roster.disconnect(presence)
	if who.role == localRoot {
		s.logTrouble(s.alignHeads())
		// Admission may have been waiting for this head.
		defer func() { _ = s.noteController(presence, nil) }()
	}
	go func() { cancel(s.receiveReports(stream, presence, hello)) }()

	feed := feed{name: who.name(), leader: s.heads.name, node: who.node, hosts: int(hello.GetKnownHosts()), epoch: hello.GetEpoch()}
	heartbeat := time.NewTicker(hpcv1.Heartbeat)
	defer heartbeat.Stop()
	var task *hpcv1.Task
	for due := false; ; {
		view := s.published.current()
		if err := s.enterEpoch(&feed, view); err != nil {
			return err
		}
		if response := feed.next(view); due || response.GetDesired() != nil || len(response.GetHosts()) > 0 {
			response.Time, response.Task, task = timestamppb.Now(), task, nil
			if err := stream.Send(response); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-view.outdated:
			due = false
		case <-heartbeat.C:
			due = true
		case task = <-presence.tasks:
			due = true
		}
	}
}

// enterEpoch follows a removal of nodes, after which those that are left have other places in the order of joining.
func (s nodeService) enterEpoch(feed *feed, view *view) error {
	// An elastic node leaves without one.
	if feed.epoch != view.cluster.GetEpoch() {
		feed.epoch, feed.hosts = view.cluster.GetEpoch(), 0
	} else if feed.node.GetSequence() > 0 {
		return nil
	}
	if feed.node != nil {
		s.store.View(func(state *store.State) { feed.node = state.NodeWithKey(feed.node.GetPublicKey()) })
		if feed.node == nil {
			return errRemoved
		}
	}
	return nil
}

func (s nodeService) receiveReports(stream hpcv1.NodeService_SyncServer, presence *presence, report *hpcv1.SyncRequest) error {
	isHead := callerOf(stream.Context()).role == localRoot
	for before := (*gist)(nil); ; {
		if controller := report.GetController(); isHead && controller != nil {
			if err := s.noteController(presence, controller); err != nil {
				return err
			}
		}
		s.roster.report(presence, report)
		before = s.events.noteReport(presence.name, before, report)
		if err := s.noteElastic(presence.name, report); err != nil {
			return err
		}
		var err error
		if report, err = stream.Recv(); err != nil {
			return err
		}
	}
}
