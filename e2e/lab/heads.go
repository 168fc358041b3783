package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// SharedPath is where all containers of a lab have one folder. They have no NFS, so it stands in for a share.
const SharedPath = "/mnt/lab"

// SharedState is the part of a cluster file that puts Slurm's state there.
const SharedState = "storage: {home: none, mounts: [{path: /shared, type: none, source: " + SharedPath + ", options: bind}]}"

// SharedFolder is that folder as this process sees it.
func (l *Lab) SharedFolder() string { return filepath.Join(l.folder, "shared") }

// Freeze stops all of a container's processes while its kernel goes on accepting connections, and returns the function that thaws them.
func (h *Host) Freeze() (func() error, error) {
	frozen, ok := h.machine.(*container)
	if !ok {
		return nil, errors.New("only a container can be frozen")
	}
	for _, cgroup := range frozen.cgroups {
		control := cgroup + "/cgroup.freeze"
		if _, err := os.Stat(control); err == nil {
			return func() error { return os.WriteFile(control, []byte("0"), 0) }, os.WriteFile(control, []byte("1"), 0)
		}
	}
	return nil, errors.New("this machine has no cgroup2 hierarchy to freeze a container with")
}

// Leading returns the names of the head that leads and of the one whose controller runs the queue, as that head tells them.
func Leading(ctx context.Context, head *Host) (leader, inCharge string, err error) {
	output, err := head.Run(ctx, `hpcagent status --all | sed -n "s/^Note on \(.*\): heads: it leads, and Slurm's controller is on /\1 /p"`)
	if _, scanErr := fmt.Sscan(output, &leader, &inCharge); err == nil && scanErr != nil {
		err = fmt.Errorf("%s does not say who leads: %s", head.Name, strings.TrimSpace(output))
	}
	return leader, inCharge, err
}
