package agent

import (
	"sync"

	"hpcagent/agent/converge"
	"hpcagent/proto/hpcv1"
)

// admission gathers how far the head's steps have got. A node may go on once all of them know it.
type admission struct {
	changed func()

	mutex    sync.Mutex
	slurm    *hpcv1.SlurmInstall
	pools    []*hpcv1.Pool
	settings []string
	// How many joined nodes each of the three steps covers. Nil until it has run.
	inHosts, inExports, inScheduler *int
}

func (a *admission) note(change func()) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	change()
	a.changed()
}

func (a *admission) installed(slurm *hpcv1.SlurmInstall) { a.note(func() { a.slurm = slurm }) }
func (a *admission) resolved(joined int)                 { a.note(func() { a.inHosts = &joined }) }
func (a *admission) exported(joined int)                 { a.note(func() { a.inExports = &joined }) }

func (a *admission) scheduled(facts converge.Facts) {
	a.note(func() {
		a.pools, a.settings, a.inScheduler = facts.GetPools(), facts.GetSlurmSettings(), new(len(facts.Joined))
	})
}

// report is nil while there is nothing to say.
func (a *admission) report() *hpcv1.Controller {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case a.slurm == nil:
		return nil
	case a.inHosts == nil || a.inExports == nil || a.inScheduler == nil:
		return &hpcv1.Controller{Slurm: a.slurm}
	default:
		return &hpcv1.Controller{Slurm: a.slurm, Pools: a.pools, Settings: a.settings, Admitted: uint32(min(*a.inHosts, *a.inExports, *a.inScheduler))}
	}
}
