package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

const (
	unitFolder  = "/etc/systemd/system/"
	reloadUnits = "daemon-reload"
	// A run that fails, as when a node with a job is out of reach, is tried again.
	choreService = "[Service]\nType=oneshot\nEnvironment=HPCAGENT_ACTOR=schedule\nExecStart=%s %s\nRestart=on-failure\nRestartSec=15min\n"
	choreTimer   = "[Timer]\nOnCalendar=%s\nPersistent=true\n"
)

var chores = []struct {
	chore         hpcv1.Chore
	unit, command string
}{
	{hpcv1.Chore_CHORE_ROTATE_MUNGE, "hpcagent-rotate-munge", "rotate munge"},
	{hpcv1.Chore_CHORE_ROTATE_CERTS, "hpcagent-rotate-certs", "rotate certs"},
	{hpcv1.Chore_CHORE_BACKUP, "hpcagent-backup", "backup --scheduled"},
}

// Schedules has systemd's timers run the head's own commands. The agent starts those timers, so none is enabled.
func Schedules(systemd *host.Systemd, binary string) converge.Step {
	machine := systemd.Host
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		var timers []string
		for _, each := range chores {
			service, timer := unitFolder+each.unit+".service", each.unit+".timer"
			var err error
			if at := slices.IndexFunc(facts.GetSchedules(), func(s *hpcv1.Schedule) bool { return s.GetChore() == each.chore }); at >= 0 {
				timers = append(timers, timer)
				err = machine.Write(
					host.File{Path: service, Content: host.Header + fmt.Sprintf(choreService, binary, each.command), Triggers: reloadUnits},
					host.File{Path: unitFolder + timer, Content: host.Header + fmt.Sprintf(choreTimer, facts.GetSchedules()[at].GetWhen()), Triggers: reloadUnits})
			} else if machine.Exists(service) {
				err = errors.Join(systemd.Stop(ctx, timer), machine.SetPending(reloadUnits), machine.Remove(unitFolder+timer), machine.Remove(service))
			}
			if err != nil {
				return "", err
			}
		}
		err := machine.IfPending(reloadUnits, func() error { _, err := host.Run(ctx, "systemctl", reloadUnits); return err })
		for _, timer := range timers {
			if err == nil {
				_, err = systemd.Ensure(ctx, timer)
			}
		}
		return "", err
	}
	return converge.Step{Name: "schedules", Run: run}
}
