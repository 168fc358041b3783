package headd

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

var errReplaced = errors.New("another connection has the same identity; was this machine cloned?")

func (s nodeService) Sync(stream hpcv1.NodeService_SyncServer) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := checkProtocol(hello.GetProtocol()); err != nil {
		return err
	}
	who, name := callerOf(stream.Context()), spec.HeadName
	if who.role != localRoot {
		name = who.node.GetHost().GetName()
	}
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	presence := s.roster.connect(name, hello.GetMeasured(), cancel)
	defer s.roster.disconnect(presence)
	go func() { cancel(s.receiveReports(stream, presence, hello)) }()

	feed := feed{node: who.node, hosts: int(hello.GetKnownHosts())}
	heartbeat := time.NewTicker(hpcv1.Heartbeat)
	defer heartbeat.Stop()
	for due := false; ; {
		view := s.published.current()
		if response := feed.next(view); due || response.GetDesired() != nil || len(response.GetHosts()) > 0 {
			response.Time = timestamppb.Now()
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
		}
	}
}

func (s nodeService) receiveReports(stream hpcv1.NodeService_SyncServer, presence *presence, report *hpcv1.SyncRequest) error {
	isHead := callerOf(stream.Context()).role == localRoot
	for {
		if controller := report.GetController(); isHead && controller != nil {
			command := &hpcv1.Command{Time: timestamppb.Now(), Change: &hpcv1.Command_Controller{Controller: controller}}
			if err := s.store.Apply(command); err != nil {
				return err
			}
		}
		s.roster.report(presence, report.GetSteps())
		var err error
		if report, err = stream.Recv(); err != nil {
			return err
		}
	}
}
