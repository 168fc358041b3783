package lab

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// Machine is a container or a VM.
type Machine interface {
	// process runs it until it is killed.
	process(ctx context.Context) *exec.Cmd
	shell(ctx context.Context, script string) (*exec.Cmd, error)
	rewind(ctx context.Context) error
	kill()
	remove() error
}

// Host is one machine of a lab.
type Host struct {
	Name, Address string

	// Set for a host that a Cloud has made.
	userData, dataDisk string

	lab     *Lab
	machine Machine
	running *os.Process
	ended   chan struct{}
	stopped atomic.Bool
	// Set while its power is cut.
	reconnect func() error
}

func (h *Host) path(name string) string { return filepath.Join(h.lab.folder, h.Name+"."+name) }

// mac follows from the address, so that a machine which takes another's place is reached at once.
func (h *Host) mac() string {
	return fmt.Sprintf("52:54:00:00:01:%02x", netip.MustParseAddr(h.Address).As4()[3])
}

// PowerOn boots the host, with the disk as it was left.
func (h *Host) PowerOn(ctx context.Context) error {
	if h.reconnect != nil {
		if err := h.reconnect(); err != nil {
			return err
		}
		h.reconnect = nil
	}
	log, err := os.Create(h.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := h.machine.process(context.WithoutCancel(ctx))
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	h.running, h.ended = command.Process, ended
	h.stopped.Store(false)
	go func() { _ = command.Wait(); h.stopped.Store(true); close(ended) }()
	err = Eventually(ctx, 10*time.Minute, func() error {
		select {
		case <-ended:
			return nil
		default:
			_, err := h.Run(ctx, "timeout 60 systemctl is-system-running --wait | grep -qE 'running|degraded'")
			return err
		}
	})
	if err != nil || command.Process.Signal(syscall.Signal(0)) != nil {
		console, _ := os.ReadFile(h.path("log"))
		return fmt.Errorf("%s did not boot (%w): %s", h.Name, err, console)
	}
	return nil
}

// CutPower is PowerOff without a word to anyone, until PowerOn.
func (h *Host) CutPower(ctx context.Context) (err error) {
	h.reconnect, err = h.BlackHole(context.WithoutCancel(ctx))
	h.PowerOff()
	return err
}

// PowerOff kills the host. A container's kernel lives on, so it closes the connections and refuses new ones.
func (h *Host) PowerOff() {
	if h.running != nil {
		h.machine.kill()
		<-h.ended
		h.running = nil
	}
}

// Rewind makes the host blank and freshly booted again. The first call must come before anything has changed it.
func (h *Host) Rewind(ctx context.Context) error { return h.machine.rewind(ctx) }

// Run runs a shell script as root, and returns its standard output.
func (h *Host) Run(ctx context.Context, script string) (string, error) {
	return h.Feed(ctx, nil, script)
}

// Feed is Run with something on standard input.
func (h *Host) Feed(ctx context.Context, stdin io.Reader, script string) (string, error) {
	command, err := h.machine.shell(ctx, script)
	if err != nil {
		return "", err
	}
	command.Stdin = stdin
	return Output(command)
}

// Push copies a file to the host, as a program.
func (h *Host) Push(ctx context.Context, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = h.Feed(ctx, file, "install -m 755 /dev/stdin "+shellescape.Quote(to))
	return err
}

// LimitPath makes the switch drop packets to and from this host that are larger than mtu, without a word.
func (h *Host) LimitPath(ctx context.Context, mtu int) error {
	return ip(ctx, h.lab.namespace, fmt.Sprintf("link set %s mtu %d", h.Name, mtu))
}

// Cut takes the host's link down, so that senders are told, and returns the function that mends it.
func (h *Host) Cut(ctx context.Context) (func() error, error) {
	return func() error { return ip(ctx, h.lab.namespace, "link set "+h.Name+" up") }, ip(ctx, h.lab.namespace, "link set "+h.Name+" down")
}

// BlackHole makes the host's packets vanish while its link stays up, and returns the function that mends it.
func (h *Host) BlackHole(ctx context.Context) (func() error, error) {
	return func() error { return ip(ctx, h.lab.namespace, "link set "+h.Name+" master switch") }, ip(ctx, h.lab.namespace, "link set "+h.Name+" nomaster")
}

// AwaitReboot starts a container again that has asked to be rebooted, which ends its process.
func (h *Host) AwaitReboot(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-h.ended:
		h.PowerOff()
		return h.PowerOn(ctx)
	}
}
