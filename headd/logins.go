package headd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/headd/credentials"
	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

const (
	headPatience = 90 * time.Second
	// A node that is stuck must not keep a leaked key from being replaced. It follows when it can, and 'status' shows it.
	nodePatience = 10 * time.Second
)

var errAgentSilent = errors.New("the head's agent has not put the credentials into effect; see 'hpcagent status'")

func (s adminService) GetCredentials(ctx context.Context, request *hpcv1.GetCredentialsRequest) (*hpcv1.GetCredentialsResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, headPatience, errAgentSilent)
	defer cancel()
	waitForNodes, nodesTimeUp := true, time.After(nodePatience)
	for {
		view, rosterChanged := s.published.current(), s.roster.changes()
		if view.cluster == nil {
			return nil, store.ErrNotConfigured
		}
		waitForNodes = waitForNodes && (request.GetKind() == credentials.SSHKey || view.file.HasLoginNodes() || view.file.HasStandbys())
		switch step, nodesBehind := s.roster.logins(view, s.heads.name); {
		case step.GetState() == hpcv1.StepState_STEP_STATE_FAILED:
			return nil, fmt.Errorf("head: %s: %s", step.GetName(), step.GetDetail())
		case step.GetState() == hpcv1.StepState_STEP_STATE_DONE && (!waitForNodes || !nodesBehind):
			return &hpcv1.GetCredentialsResponse{Credentials: proto.CloneOf(view.credentials), Remark: step.GetDetail()}, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-nodesTimeUp:
			waitForNodes = false
		case <-view.outdated:
		case <-rosterChanged:
		}
		// The roster is read whole, so a large one is not read for each report.
		time.Sleep(time.Duration(len(view.joined)) * pausePerNode / 10)
	}
}

func (s adminService) SetCredentials(_ context.Context, request *hpcv1.SetCredentialsRequest) (*hpcv1.SetCredentialsResponse, error) {
	return &hpcv1.SetCredentialsResponse{}, s.apply(&hpcv1.Command{Change: &hpcv1.Command_SetCredentials{SetCredentials: request}})
}
