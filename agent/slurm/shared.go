package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/spec"
)

// markFile is in the shared folder once the state has moved there. It says how much the controller in charge knows of the nodes.
const markFile = "/hpcagent"

// PassingFiles are those in the state folder that are true only of the running controllers.
var PassingFiles = []string{"slurmctld.pid", heartbeatFile[1:], markFile[1:]}

const markFormat = "version 1\nepoch %d\njoined %d\n"

type mark struct {
	epoch  uint32
	joined int
}

func markOf(facts converge.Facts) mark { return mark{facts.GetEpoch(), len(facts.Joined)} }

func (m mark) isBehind(other mark) bool {
	return cmp.Or(cmp.Compare(m.epoch, other.epoch), cmp.Compare(m.joined, other.joined)) < 0
}

func stateDirOf(facts converge.Facts) string {
	return cmp.Or(facts.GetHeads().GetSharedState(), StateDir)
}

// asOwner runs do with Slurm's user's rights to files, as a share may squash root.
func asOwner(owner host.Owner, do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// These hold for this thread alone, and root may always set them.
	defer func() { _, _ = unix.Setfsuid(0), unix.Setfsgid(0) }()
	_, _ = unix.Setfsgid(owner.GID), unix.Setfsuid(owner.UID)
	return do()
}

// InState runs do on the folder with the queue, wherever that is.
func InState(facts converge.Facts, do func(folder string) error) error {
	if stateDirOf(facts) == StateDir {
		return do(StateDir)
	}
	owner, err := host.Host{}.OwnerOf("slurm")
	if err != nil {
		return err
	}
	return asOwner(owner, func() error { return do(stateDirOf(facts)) })
}

func readMark(folder string) (read mark, err error) {
	content, err := os.ReadFile(folder + markFile)
	if err == nil {
		if _, err = fmt.Sscanf(string(content), markFormat, &read.epoch, &read.joined); err != nil {
			err = fmt.Errorf("%s is damaged, or from a newer hpcagent: %w", folder+markFile, err)
		}
	}
	return read, err
}

// advanceMark never takes it back.
func advanceMark(facts converge.Facts) error {
	return InState(facts, func(folder string) error {
		now := markOf(facts)
		if old, err := readMark(folder); err == nil && !old.isBehind(now) {
			return nil
		}
		return renameio.WriteFile(folder+markFile, fmt.Appendf(nil, markFormat, now.epoch, now.joined), 0o600, renameio.WithTempDir(folder))
	})
}

// mountUnder is the mount point of the filesystem that the shared folder is to be on, or empty on the machine that serves it.
func mountUnder(facts converge.Facts) (point string) {
	if facts.MountsHome() && strings.HasPrefix(stateDirOf(facts), "/home/") {
		point = "/home"
	}
	for _, mount := range facts.GetStorage().GetMounts() {
		if strings.HasPrefix(stateDirOf(facts), mount.GetPath()+"/") {
			point = mount.GetPath()
		}
	}
	return point
}

func (s *Slurm) makeSharedFolder(folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	if err := s.Systemd.Host.MakeDir(folder, 0o700, s.owner); err != nil {
		return fmt.Errorf("%w; if root is squashed, make that folder on the server, for the user id %d", err, s.owner.UID)
	}
	return nil
}

// offerSharedFolder is for a storage node, which squashes the heads' root.
func (s *Slurm) offerSharedFolder(facts converge.Facts) error {
	folder := stateDirOf(facts)
	serves := facts.ServesHome() && strings.HasPrefix(folder, "/home/")
	for _, share := range facts.GetStorage().GetShares() {
		serves = serves || strings.HasPrefix(folder, share.GetPath()+"/")
	}
	if !serves {
		return nil
	}
	return s.makeSharedFolder(folder)
}

// reachSharedState returns nil once the state is on the share. The first head moves it there, and no other ever makes the folder,
// so heads that do not see one filesystem are found out.
func (s *Slurm) reachSharedState(ctx context.Context, facts converge.Facts) error {
	const patience = 3 * time.Minute
	folder := stateDirOf(facts)
	if mounted, _ := mountinfo.Mounted(mountUnder(facts)); !mounted {
		return converge.Patiently(patience, fmt.Errorf("waiting for %s, which has Slurm's state", mountUnder(facts)))
	}
	err := InState(facts, func(folder string) error { _, err := readMark(folder); return err })
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case facts.GetHeads().GetStateInUse() || facts.GetSelf().GetName() != spec.HeadName:
		return converge.Patiently(patience, fmt.Errorf("Slurm's state is not in %s; all heads must mount the same filesystem there", folder)) //nolint:staticcheck // It starts with a name.
	}
	if err := s.makeSharedFolder(folder); err != nil {
		return converge.Patiently(patience, err)
	}
	// It writes all that it knows as it stops.
	if _, err := host.Run(ctx, "systemctl", "stop", controllerUnit); err != nil {
		return err
	}
	move := host.Command(ctx, "cp", "--recursive", "--preserve=mode", "--no-target-directory", StateDir, folder)
	move.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(s.owner.UID), Gid: uint32(s.owner.GID)}}
	if _, err := host.Output(move); err != nil {
		return err
	}
	if err := advanceMark(facts); err != nil {
		return err
	}
	left, _ := filepath.Glob(StateDir + "/*")
	for _, path := range left {
		_ = os.RemoveAll(path) // nothing reads it any more
	}
	return nil
}
