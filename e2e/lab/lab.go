// Package lab boots blank test hosts, as containers or VMs, on a network that has no uplink.
// It needs root. Its namespaces and mounts have no names, so they end with the process.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netns"
	"golang.org/x/sync/errgroup"
)

// Network is the lab's subnet. The bridge is host 1, the first machine host 50, and the others host 60 onward.
const Network = "192.168.100.0/24"

// BridgeAddress is where hosts reach what runs in the lab beside them.
const BridgeAddress = "192.168.100.1"

// Lab is a bridge and the hosts on it.
type Lab struct {
	Hosts []*Host

	folder    string
	namespace netns.NsHandle
	mutex     sync.Mutex
}

// New makes an empty lab.
func New(ctx context.Context) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("test hosts need root; use scripts/test")
	}
	folder, err := os.MkdirTemp("/var/tmp", "hpcagent-lab-")
	if err != nil {
		return nil, err
	}
	lab := &Lab{folder: folder}
	if lab.namespace, err = newNamespace(); err != nil {
		return nil, err
	}
	// Without a MAC of its own, the bridge would change it as hosts come and go.
	return lab, ip(ctx, lab.namespace, "link set lo up", "link add switch up address 52:54:00:00:01:01 type bridge", "address add "+BridgeAddress+"/24 dev switch")
}

// Close ends all hosts and deletes their files.
func (l *Lab) Close() error {
	err := l.Each(func(host *Host) error { return host.machine.remove() })
	return errors.Join(err, l.namespace.Close(), os.RemoveAll(l.folder))
}

// Each runs do for all hosts at once.
func (l *Lab) Each(do func(*Host) error) error {
	var group errgroup.Group
	for _, host := range slices.Clone(l.Hosts) {
		group.Go(func() error { return do(host) })
	}
	return group.Wait()
}

// Kind makes the machine behind a host.
type Kind func(ctx context.Context, lab *Lab, host *Host, image *Image) (Machine, error)

// Boot adds hosts, and returns them once they are up.
func (l *Lab) Boot(ctx context.Context, kind Kind, image *Image, count int) ([]*Host, error) {
	var group errgroup.Group
	first := len(l.Hosts)
	for index := first; index < first+count; index++ {
		number := 50
		if index > 0 {
			number = 59 + index
		}
		host, err := l.add(ctx, kind, image, &Host{Address: fmt.Sprintf("192.168.100.%d", number)})
		if err != nil {
			return nil, errors.Join(err, group.Wait())
		}
		group.Go(func() error { return host.PowerOn(ctx) })
	}
	return l.Hosts[first:], group.Wait()
}

func (l *Lab) add(ctx context.Context, kind Kind, image *Image, host *Host) (_ *Host, err error) {
	if err := image.build(ctx); err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, number, _ := strings.CutLast(host.Address, ".")
	host.Name, host.lab = "host"+number, l
	if host.machine, err = kind(ctx, l, host, image); err != nil {
		return nil, err
	}
	l.Hosts = append(l.Hosts, host)
	return host, nil
}

// Command prepares a program to run on the bridge, from where it can reach the hosts and nothing else.
func (l *Lab) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + pathOf(l.namespace)}, args...)...)
}

// Dial connects from the bridge.
func (l *Lab) Dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	err = l.inside(func() error {
		connection, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return connection, err
}

func (l *Lab) inside(do func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(l.namespace); err != nil {
			return err
		}
		return do()
	})
}

// Listen opens a port on the bridge, where hosts can reach this process.
func (l *Lab) Listen(ctx context.Context) (listener net.Listener, err error) {
	err = l.inside(func() error {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", BridgeAddress+":0")
		return err
	})
	return listener, err
}

func newNamespace() (namespace netns.NsHandle, err error) {
	err = onOwnThread(func() error {
		namespace, err = netns.New()
		return err
	})
	return namespace, err
}

// onOwnThread lets do change the thread's network namespace, and changes it back.
func onOwnThread(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	original, err := netns.Get()
	if err != nil {
		return err
	}
	return errors.Join(do(), netns.Set(original), original.Close())
}

func pathOf(namespace netns.NsHandle) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), namespace)
}

func ip(ctx context.Context, namespace netns.NsHandle, commands ...string) error {
	command := exec.CommandContext(ctx, "nsenter", "--net="+pathOf(namespace), "ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	_, err := Output(command)
	return err
}

// Output runs a command and returns its standard output. An error carries all that it printed.
func Output(command *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, 10*time.Second
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Eventually tries until it works, and gives the last error once the time is up.
func Eventually(ctx context.Context, limit time.Duration, try func() error) error {
	// The pauses grow, so that asking takes little from slow machines.
	for began := time.Now(); ; time.Sleep(min(50*time.Millisecond+time.Since(began)/10, 5*time.Second)) {
		if err := try(); err == nil || ctx.Err() != nil || time.Since(began) > limit {
			return err
		}
	}
}
