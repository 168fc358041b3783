package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/moby/sys/mountinfo"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// The disk holds a folder called home, which leaves room beside it.
const dataMount = "/srv/hpcagent"

// Disk puts /home on the disk that outlives the head, if it has one.
func Disk(machine host.Host) converge.Step {
	return converge.Step{Name: "disk", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		return "", MountHomeDisk(ctx, machine, facts.GetHome().GetDisk())
	}}
}

// MountHomeDisk formats device only if it is blank. With no device it does nothing.
func MountHomeDisk(ctx context.Context, machine host.Host, device string) error {
	if device == "" {
		return nil
	}
	if mounted, err := mountinfo.Mounted(machine.Path("/home")); mounted || err != nil {
		return err
	}
	if !machine.Exists(device) {
		return converge.Patiently(time.Minute, fmt.Errorf("the disk for the homes, %s, is not attached", device))
	}
	if err := formatIfBlank(ctx, device); err != nil {
		return err
	}
	fstab := fmt.Sprintf("%s %s ext4 nofail,nosuid,nodev 0 2\n%[2]s/home /home none bind,nofail 0 0\n", device, dataMount)
	if err := errors.Join(os.MkdirAll(machine.Path(dataMount), 0o755), machine.WriteBlock("/etc/fstab", fstab)); err != nil {
		return err
	}
	if err := mountFromTable(ctx, dataMount); err != nil {
		return err
	}
	if err := os.MkdirAll(machine.Path(dataMount+"/home"), 0o755); err != nil {
		return err
	}
	return mountFromTable(ctx, "/home")
}

func mountFromTable(ctx context.Context, point string) error {
	if mounted, err := mountinfo.Mounted(point); mounted || err != nil {
		return err
	}
	_, err := host.Run(ctx, "mount", point)
	return err
}

// formatIfBlank asks more than blkid does, which also finds nothing on a disk whose superblock is damaged.
func formatIfBlank(ctx context.Context, device string) error {
	const nothingFound = 2
	_, err := host.Run(ctx, "blkid", "--probe", device)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != nothingFound {
		return err
	}
	if _, err := host.Run(ctx, "cmp", "--bytes=1M", device, "/dev/zero"); err != nil {
		return fmt.Errorf("%s has no filesystem but is not blank, so it was left alone; repair it with fsck", device)
	}
	_, err = host.Run(ctx, "mkfs.ext4", "-q", "-L", "hpcagent-data", "-E", "lazy_journal_init=1", device)
	return err
}
