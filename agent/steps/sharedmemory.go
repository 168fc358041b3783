package steps

import (
	"context"
	"syscall"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// SharedMemory keeps logind from deleting a user's shared memory as their last login ends, which hangs their MPI jobs.
func SharedMemory(systemd *host.Systemd) converge.Step {
	const logind = "systemd-logind.service"
	run := func(ctx context.Context, _ converge.Facts) (string, error) {
		settings := host.File{Path: "/etc/systemd/logind.conf.d/hpcagent.conf", Content: host.Header + "[Login]\nRemoveIPC=no\n", Triggers: logind}
		if err := systemd.Host.Write(settings); err != nil {
			return "", err
		}
		return "", systemd.Host.IfPending(logind, func() error {
			// One that is still starting would die of the signal. Older units have no reload.
			if active, err := systemd.Active(ctx, logind); !active {
				return err
			}
			pid, err := systemd.MainPID(ctx, logind)
			if pid == 0 {
				return err
			}
			return syscall.Kill(int(pid), syscall.SIGHUP)
		})
	}
	return converge.Step{Name: "shared-memory", Run: run}
}
