package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// Any user may read this file, and reading it costs the agent nothing.
// systemd removes its folder when the agent stops, so it is never stale.
const statusFile = "/run/hpcagent-agent/status"

func (a *Agent) keepStatus(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.statusDue:
			if err := a.writeStatus(); err != nil {
				a.log.Error(err.Error())
			}
		}
	}
}

func (a *Agent) writeStatus() error {
	member := &hpcv1.Member{Steps: a.steps(), Measured: a.measured}
	a.mutex.Lock()
	facts, trouble, removed := a.facts, a.linkTrouble, a.removed
	a.mutex.Unlock()

	connection := &hpcv1.Step{Name: "head", State: hpcv1.StepState_STEP_STATE_DONE}
	if trouble != "" {
		connection.Detail = "not connected: " + trouble
	}
	if facts.Desired == nil {
		connection.State = hpcv1.StepState_STEP_STATE_WAITING
	}
	if removed {
		connection.State = hpcv1.StepState_STEP_STATE_FAILED
		connection.Detail = fmt.Sprintf("%s; to join anew, stop hpcagent's units and delete %s first", trouble, stateDir)
	}
	member.Steps = append([]*hpcv1.Step{connection}, member.GetSteps()...)
	member.Host = &hpcv1.Host{Name: a.identity.GetName(), Address: a.identity.GetAddress()}
	member.Pool, _ = spec.SplitNodeName(a.identity.GetName())
	member.Role = facts.GetRole()
	member.State, member.Reason = hpcv1.Summarize(member.GetSteps())
	for _, pool := range facts.GetPools() {
		if pool.GetName() == member.GetPool() {
			member.Declared = pool.GetShape()
		}
	}
	content, err := proto.Marshal(&hpcv1.Status{Cluster: facts.GetCluster(), Members: []*hpcv1.Member{member}})
	if err != nil {
		return err
	}
	return renameio.WriteFile(statusFile, content, 0o644, renameio.WithTempDir(filepath.Dir(statusFile)))
}

// ReadStatus returns what this machine's agent says of it, or ErrNotMember.
func ReadStatus() (*hpcv1.Status, error) {
	content, err := os.ReadFile(statusFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !Installed():
		return nil, ErrNotMember
	case errors.Is(err, fs.ErrNotExist):
		name, _ := os.Hostname()
		pool, _ := spec.SplitNodeName(name)
		return &hpcv1.Status{Members: []*hpcv1.Member{{
			Host: &hpcv1.Host{Name: name}, Pool: pool, State: hpcv1.MemberState_MEMBER_STATE_OFFLINE,
			Reason: "the agent is not running; see 'systemctl status " + AgentUnit + "'",
		}}}, nil
	case err != nil:
		return nil, err
	}
	status := &hpcv1.Status{}
	return status, proto.Unmarshal(content, status)
}

// WatchStatus passes this machine's status to see, now and when it changes, until see returns false.
func WatchStatus(ctx context.Context, see func(*hpcv1.Status) bool) error {
	watcher, err := fsnotify.NewBufferedWatcher(64)
	if err != nil {
		return fmt.Errorf("watch the agent's status: %w", err)
	}
	defer watcher.Close()
	for {
		// The folder comes and goes with the agent, so the watch is set again each time, and a timer covers its absence.
		var absent <-chan time.Time
		if watcher.Add(filepath.Dir(statusFile)) != nil {
			absent = time.After(time.Second)
		}
		status, err := ReadStatus()
		if err != nil || !see(status) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-absent:
		case err := <-watcher.Errors:
			return fmt.Errorf("watch the agent's status: %w", err)
		case <-watcher.Events:
		}
		for len(watcher.Events) > 0 {
			<-watcher.Events
		}
	}
}
