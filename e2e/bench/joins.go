package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"hpcagent/agent/link"
	"hpcagent/e2e/lab"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// A part is this program run again, as another process.
const partVariable = "BENCH_PART"

var parts = map[string]func(ctx context.Context, args []string) error{
	"streams": serveStreams, "joins": timeJoins, "head joins": timeHeadJoins, "dashboard": timeDashboard,
}

func partCommand(ctx context.Context, part string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/proc/self/exe", args...)
	command.Env = append(os.Environ(), partVariable+"="+part)
	return command
}

// manyJoins runs in namespaces of its own, where all of a network is on loopback and the head daemon's folders are empty.
func manyJoins(part string, count int) func(context.Context, string, string) error {
	return func(ctx context.Context, name, binary string) error {
		folder, err := os.MkdirTemp("/var/tmp", "hpcagent-joins-")
		if err != nil {
			return err
		}
		command := partCommand(ctx, part, name, binary, strconv.Itoa(count), folder)
		command.Stdout, command.Stderr, command.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
		return errors.Join(command.Run(), os.RemoveAll(folder))
	}
}

var crowdHead = netip.MustParsePrefix("10.0.0.50/16")

// crowd is a real head daemon with simulated agents, whose addresses are planned as on a cloud.
type crowd struct {
	binary       string
	count, heads int
	daemon       *exec.Cmd
	head         *grpc.ClientConn
	admitted     atomic.Int64
}

func newCrowd(ctx context.Context, args []string) (*crowd, error) {
	const setUp = `ip link set lo up; ip route add local 10.0.0.0/16 dev lo; mount -t tmpfs none /run; mount --bind "$0" /var/lib
		mkdir -p /var/lib/hpcagent/bin; cp "$1" /var/lib/hpcagent/bin/hpcagent`
	c := &crowd{binary: args[1], heads: 1}
	c.count, _ = strconv.Atoi(args[2])
	_, err := lab.Output(exec.CommandContext(ctx, "sh", "-ec", setUp, args[3], c.binary))
	return c, err
}

func timeJoins(ctx context.Context, args []string) error {
	name := args[0]
	c, err := newCrowd(ctx, args)
	if err != nil {
		return err
	}
	floor, floorMB, err := bareStreams(ctx, c.count)
	if err != nil {
		return err
	}
	runtime.GC()
	defer c.kill()
	join, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		suffix string
		do     func(context.Context) error
	}{{"", join}, {"-change", func(ctx context.Context) error { return c.addUser(ctx, "another") }}, {"-back", c.restart}} {
		began := time.Now()
		if err := errors.Join(step.do(ctx), c.awaitReady(ctx)); err != nil {
			return err
		}
		if report(name+step.suffix, time.Since(began).Seconds(), floor); step.suffix == "" {
			report(name+"-mb", usageOf(c.daemon.Process.Pid).residentMB, floorMB)
		}
	}
	return c.timeAtRest(ctx, name)
}

func (c *crowd) start(ctx context.Context) error {
	c.daemon = exec.CommandContext(ctx, c.binary, "headd")
	c.daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return c.daemon.Start()
}

func (c *crowd) kill() {
	if c.daemon != nil && c.daemon.Process != nil {
		_, _ = c.daemon.Process.Kill(), c.daemon.Wait()
	}
}

func (c *crowd) file(more string) []byte {
	return fmt.Appendf(nil, "{version: 1, provider: {type: terraform, module: m}, network: {cidr: %s, allowed_ips: [192.0.2.1]}, pools: [{count: %d}], "+
		"head: {count: %d}, storage: {home: {server: files, path: /homes}}, %s}", crowdHead.Masked(), c.count, c.heads, more)
}

// prepare does what 'up' does, and returns what has all nodes join at once.
func (c *crowd) prepare(ctx context.Context) (join func(context.Context) error, err error) {
	seed := &hpcv1.Seed{EnrolmentKey: trust.NewKey()}
	var further []netip.Addr
	for place := 1; place < c.heads; place++ {
		further = append(further, spec.AddressAfter(crowdHead.Addr(), place))
	}
	plan := func(name string, place int) (trust.Token, string) {
		token := trust.NewToken(crowdHead, trust.PinOf(trust.PublicKey(seed.GetEnrolmentKey())), further...)
		address := spec.AddressAfter(crowdHead.Addr(), place).String()
		seed.Slots = append(seed.Slots, &hpcv1.Slot{Host: &hpcv1.Host{Name: name, Address: address}, TokenHash: trust.HashSecret(token.Secret)})
		return token, address
	}
	var heads, joins []func() error
	for place := 1; place < c.heads; place++ {
		token, address := plan(spec.AllHeadNames()[place], place)
		heads = append(heads, func() error { return c.addHead(ctx, token, address) })
	}
	for index := 1; index <= c.count; index++ {
		token, address := plan(spec.NodeName("compute", index), len(spec.AllHeadNames())+index)
		newcomer := link.Newcomer{Key: trust.NewKey(), Address: address, Measured: &hpcv1.Shape{Cpus: 2, MemoryMib: 4000}}
		joins = append(joins, func() error { return joinAndSimulate(ctx, token, newcomer, &c.admitted) })
	}
	c.head, err = link.DialAdmin(hpcv1.AdminSocket)
	if err := errors.Join(err, c.start(ctx)); err != nil {
		return nil, err
	}
	_, err = hpcv1.NewAdminServiceClient(c.head).Configure(ctx, &hpcv1.ConfigureRequest{File: c.file(""), HeadPrefix: crowdHead.String(), Seed: seed}, grpc.WaitForReady(true))
	go simulate(ctx, &hpcv1.Identity{}, hpcv1.AdminSocket, &c.admitted)
	for _, add := range append(heads, func() error { return c.awaitHeads(ctx) }) {
		if err == nil {
			err = add()
		}
	}
	return func(context.Context) error {
		var group errgroup.Group
		for _, join := range joins {
			group.Go(join)
		}
		return group.Wait()
	}, err
}

func (c *crowd) addUser(ctx context.Context, name string) error {
	_, err := hpcv1.NewAdminServiceClient(c.head).Configure(ctx, &hpcv1.ConfigureRequest{File: c.file("users: [{name: hpcuser}, {name: " + name + "}]"), HeadPrefix: crowdHead.String()})
	return err
}

func (c *crowd) restart(ctx context.Context) error {
	for c.kill(); c.admitted.Load() > 0; {
		time.Sleep(time.Millisecond)
	}
	return c.start(ctx)
}

// awaitReady asks the head only once the agents have heard from it, so that the asking costs it nothing before.
func (c *crowd) awaitReady(ctx context.Context) error {
	for c.admitted.Load() < int64(c.count) {
		time.Sleep(10 * time.Millisecond)
	}
	return lab.Eventually(ctx, 5*time.Minute, func() error {
		c.head.ResetConnectBackoff()
		stream, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var troubled int
		err := hpcv1.WatchTroubled(stream, c.head, func(status *hpcv1.Status) bool {
			if troubled = len(status.GetMembers()) - c.heads; !status.Ready() {
				troubled++
			}
			return false
		})
		if err == nil && troubled > 0 {
			err = errors.New("not all machines are ready")
		}
		return err
	})
}

func (c *crowd) timeAtRest(ctx context.Context, name string) error {
	var times [2][]float64
	for range 5 {
		for side, word := range []string{"status", "version"} {
			took, err := timed(func() (string, error) { return lab.Output(exec.CommandContext(ctx, c.binary, word)) })
			if times[side] = append(times[side], took); err != nil {
				return err
			}
		}
	}
	report(name+"-status", median(times[0]), median(times[1]))
	// One round of heartbeats and two of pings.
	before := usageOf(c.daemon.Process.Pid)
	time.Sleep(hpcv1.Heartbeat)
	report(name+"-idle-cpu-percent", 100*(usageOf(c.daemon.Process.Pid).cpuSeconds-before.cpuSeconds)/hpcv1.Heartbeat.Seconds(), 100)
	return nil
}

// usageOf gives the most memory that a process has held. It is all zero for one that has ended.
func usageOf(id int) usage {
	process, _ := procfs.NewProc(id)
	stat, _ := process.Stat()
	status, _ := process.NewStatus()
	return usage{stat.CPUTime(), float64(status.VmHWM) / 1e6}
}
