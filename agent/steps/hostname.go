package steps

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// Hostname gives the machine the name that the head chose, for good.
func Hostname(machine host.Host) converge.Step {
	return converge.Step{Name: "hostname", Run: func(_ context.Context, facts converge.Facts) (string, error) {
		name := facts.GetSelf().GetName()
		if err := machine.Write(hostnameFiles(machine, name)...); err != nil {
			return "", err
		}
		if current, _ := os.Hostname(); current != name {
			if err := syscall.Sethostname([]byte(name)); err != nil {
				return "", fmt.Errorf("set the host name to %s: %w", name, err)
			}
		}
		return "", nil
	}}
}

func hostnameFiles(machine host.Host, name string) []host.File {
	files := []host.File{{Path: "/etc/hostname", Content: name + "\n"}}
	if machine.Exists("/etc/cloud/cloud.cfg.d") {
		files = append(files, host.File{
			Path:    "/etc/cloud/cloud.cfg.d/99-hpcagent.cfg",
			Content: host.Header + "preserve_hostname: true\nmanage_etc_hosts: false\n",
		})
	}
	return files
}
