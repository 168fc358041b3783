package slurm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// The kernel counts a process's start in hundredths of a second since boot.
const clockTick = 10 * time.Millisecond

var errNotReloaded = errors.New("slurmd has not reloaded")

// reloadNode returns once a slurmd runs that was started after the call, and so has read the files as they are.
// A reload is a signal, which returns at once and is lost on a slurmd that is reloading at the controller's request.
func (s *Slurm) reloadNode(ctx context.Context) error {
	const signalEvery, limit = 3 * time.Second, 30 * time.Second
	uptime := s.Systemd.Host.Words("/proc/uptime")
	if len(uptime) == 0 {
		return errNotReloaded
	}
	since, _ := time.ParseDuration(uptime[0] + "s")
	signalAt, signalled := time.Now().Add(clockTick), uint32(0)
	_, err := backoff.Retry(ctx, func() (any, error) {
		pid, err := s.Systemd.MainPID(ctx, nodeUnit)
		if err != nil || pid == 0 || s.startOf(pid) > since {
			return nil, backoff.Permanent(err)
		}
		// A process that was already handing over has dropped the signal.
		if time.Now().After(signalAt) || signalled != 0 && pid != signalled {
			signalAt, signalled = time.Now().Add(signalEvery), pid
			_ = s.Systemd.Reload(ctx, nodeUnit) // only the effect counts
		}
		return nil, errNotReloaded
	}, backoff.WithBackOff(backoff.NewConstantBackOff(2*clockTick)), backoff.WithMaxElapsedTime(limit))
	return backoff.LastError(err)
}

func (s *Slurm) startOf(pid uint32) time.Duration {
	const startField = 21
	stat := s.Systemd.Host.Words(fmt.Sprintf("/proc/%d/stat", pid))
	if len(stat) <= startField {
		return 0
	}
	ticks, _ := strconv.Atoi(stat[startField])
	return time.Duration(ticks) * clockTick
}
