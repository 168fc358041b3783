package agent

import (
	"context"
	"maps"
	"sync"
	"time"

	"hpcagent/agent/link"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
)

// drainUnfit acts on the head that leads. It drains the nodes that report a failure or run a new script, and resumes them once they are ready.
// One that is only out of touch, or busy with a change, stays as it is.
func (a *Agent) drainUnfit(ctx context.Context) {
	// Nodes come and go in waves, and Slurm is asked once for each wave.
	const gather, retry = 500 * time.Millisecond, 3 * time.Second
	var (
		mutex sync.Mutex
		// By node: why it has failed, or "" if it is not ready for another reason. Nil while the head daemon is away.
		troubled map[string]string
		due      *time.Timer
	)
	due = time.AfterFunc(gather, func() {
		mutex.Lock()
		defer mutex.Unlock()
		if troubled != nil && ctx.Err() == nil && a.standing().Facts.Leads() && slurm.DrainUnfit(ctx, troubled) != nil {
			// slurmctld is away too, which its own step reports.
			due.Reset(retry)
		}
	})
	see := func(status *hpcv1.Status) bool {
		next := map[string]string{}
		for _, member := range status.GetMembers() {
			if next[member.GetHost().GetName()] = ""; member.GetState() == hpcv1.MemberState_MEMBER_STATE_FAILED || member.GetInScript() {
				next[member.GetHost().GetName()] = member.GetReason()
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		if troubled == nil || !maps.Equal(troubled, next) {
			troubled = next
			due.Reset(gather)
		}
		return true
	}
	for ctx.Err() == nil {
		if connection, err := link.DialAdmin(hpcv1.AdminSocket); err == nil {
			_ = hpcv1.WatchTroubled(ctx, connection, see) // the link reports a head daemon that is away
			_ = connection.Close()
		}
		mutex.Lock()
		troubled = nil
		mutex.Unlock()
		time.Sleep(time.Second)
	}
}
