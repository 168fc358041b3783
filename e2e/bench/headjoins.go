package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"hpcagent/agent/link"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// timeHeadJoins compares the joins of a crowd that has three heads with those of one that has one.
func timeHeadJoins(ctx context.Context, args []string) error {
	var seconds [2]float64
	template, err := newCrowd(ctx, args)
	for side, heads := range []int{3, 1} {
		if err != nil {
			return err
		}
		c := &crowd{binary: template.binary, count: template.count, heads: heads}
		seconds[side], err = c.timeJoining(ctx)
		err = errors.Join(err, os.RemoveAll(hpcv1.HeadState))
		runtime.GC()
	}
	if err == nil {
		report(args[0], seconds[0], seconds[1])
	}
	return err
}

func (c *crowd) timeJoining(ctx context.Context) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer c.kill()
	defer cancel()
	join, err := c.prepare(ctx)
	if err != nil {
		return 0, err
	}
	return timed(func() (string, error) { return "", errors.Join(join(ctx), c.awaitReady(ctx)) })
}

// addHead runs a further head daemon with folders of its own, and a simulated agent beside it.
func (c *crowd) addHead(ctx context.Context, token trust.Token, address string) error {
	identity, err := link.Join(ctx, token, link.Newcomer{Key: trust.NewKey(), Address: address})
	if err != nil {
		return err
	}
	own := "/var/lib/" + identity.GetName()
	if err := errors.Join(identity.GetSeat().Write(own+"/head"), os.Mkdir(own+"/run", 0o700)); err != nil {
		return err
	}
	script := fmt.Sprintf(`mount --bind %s/run /run; mount --bind %[1]s/head %s; exec "$0" headd`, own, hpcv1.HeadState)
	daemon := exec.CommandContext(ctx, "sh", "-ec", script, c.binary)
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Unshareflags: syscall.CLONE_NEWNS}
	if err := daemon.Start(); err != nil {
		return err
	}
	go func() { _ = daemon.Wait() }()
	go simulate(ctx, identity, own+hpcv1.AdminSocket, &c.admitted)
	return nil
}

// awaitHeads returns once all have their votes.
func (c *crowd) awaitHeads(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return hpcv1.WatchTroubled(ctx, c.head, func(status *hpcv1.Status) bool {
		return !(&hpcv1.Status{Members: status.GetMembers()[:c.heads]}).Ready()
	})
}
