package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const emulation = "tcg"

// accelerator is the fastest way to run guests that is not known to fail here.
func (c *Cluster) accelerator() string {
	switch failedOn, _ := os.ReadFile(c.failureNote()); {
	case string(failedOn) == kernelRelease():
		return emulation
	case runtime.GOOS == "darwin":
		return "hvf"
	case unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil:
		return "kvm"
	default:
		return emulation
	}
}

// Emulated reports whether new VMs run without hardware virtualisation.
func (c *Cluster) Emulated() bool { return c.accelerator() == emulation }

func (c *Cluster) failureNote() string { return filepath.Join(c.Cache, "no-acceleration") }

func kernelRelease() string {
	var names unix.Utsname
	_ = unix.Uname(&names) // fails only for a bad pointer
	return unix.ByteSliceToString(names.Release[:])
}

// FallBack deals with a KVM that opens but cannot run a stock guest, which only trying reveals.
// If a VM has hit a fault or hangs, it stops them all, notes that for this kernel, and reports true: Start will then emulate.
func (c *Cluster) FallBack(ctx context.Context, names []string) (bool, error) {
	for _, name := range names {
		if vm := c.vm(name); vm.runState(ctx) == "internal-error" || !c.Emulated() && c.File.ArchOf(name) == runtime.GOARCH && vm.neverSpoke() {
			note := errors.Join(os.MkdirAll(c.Cache, 0o700), os.WriteFile(c.failureNote(), []byte(kernelRelease()), 0o600))
			return true, errors.Join(note, c.stop(ctx, names))
		}
	}
	return false, nil
}

// neverSpoke is true of a VM that has printed nothing in far more time than a boot under a working KVM takes.
func (v vm) neverSpoke() bool {
	console, err := os.Stat(v.path(consoleSuffix))
	return err == nil && console.Size() == 0 && time.Since(console.ModTime()) > time.Minute && v.running()
}

// Emulation is the -accel option with which a QEMU program emulates guests reliably.
func Emulation(ctx context.Context, program string) string {
	banner, _ := exec.CommandContext(ctx, program, "--version").Output() // one that cannot run says so when a VM starts
	return emulationOf(string(banner))
}

// Before 8.1, one CPU's thread can go on running code that another has patched. That crashes or hangs about one boot in thirty.
func emulationOf(banner string) string {
	var major, minor int
	if _, _ = fmt.Sscanf(banner, "QEMU emulator version %d.%d", &major, &minor); major < 8 || major == 8 && minor < 1 {
		return emulation + ",thread=single"
	}
	return emulation
}
