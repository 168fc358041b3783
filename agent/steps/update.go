package steps

import (
	"context"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
)

// Holds the id of the last update, and that of the boot in which it was made.
const updatedFile = "/var/lib/hpcagent/agent/updated"

// SystemUpdate brings the packages up to date when the head says so, and then reboots a node. The head has drained it.
func SystemUpdate(machine host.Host) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		id, boot := facts.GetSystemUpdate(), strings.Join(machine.Words("/proc/sys/kernel/random/boot_id"), "")
		if id == "" {
			return "", nil
		}
		last := machine.Words(updatedFile)
		if len(last) != 2 || last[0] != id {
			converge.Progress(ctx, "updating the packages")
			if err := packages.Update(ctx, machine); err != nil {
				return "", err
			}
			if err := machine.Write(host.File{Path: updatedFile, Content: id + " " + boot + "\n"}); err != nil {
				return "", err
			}
		} else if last[1] != boot {
			return "", nil
		}
		if facts.IsHead() {
			return "", nil
		}
		if _, err := host.Run(ctx, "systemctl", "reboot"); err != nil {
			return "", err
		}
		return "", converge.WaitFor("the reboot")
	}
	return converge.Step{Name: "update", Run: run}
}
