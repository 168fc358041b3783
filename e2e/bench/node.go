package main

import (
	"context"
	"fmt"
	"time"

	"hpcagent/e2e/lab"
)

func onFormedNode(ctx context.Context, binary string, use func(*lab.Host) error) error {
	return onFormedCluster(ctx, binary, 3, func(hosts *lab.Lab) error { return use(hosts.Hosts[1]) })
}

// statusOnNode compares with asking systemd about one unit.
func statusOnNode(ctx context.Context, name, binary string) error {
	const calls = 200
	return onFormedNode(ctx, binary, func(node *lab.Host) error {
		var seconds [2]float64
		for side, command := range []string{"hpcagent status", "systemctl is-active slurmd"} {
			began := time.Now()
			if _, err := node.Run(ctx, fmt.Sprintf("for call in {1..%d}; do %s; done >/dev/null", calls, command)); err != nil {
				return err
			}
			seconds[side] = time.Since(began).Seconds() / calls
		}
		report(name, seconds[0], seconds[1])
		return nil
	})
}

type usage struct{ cpuSeconds, residentMB float64 }

func readUsage(ctx context.Context, node *lab.Host) (agentAndSlurmd [2]usage, err error) {
	for side, unit := range []string{"hpcagent-agent", "slurmd"} {
		output, err := node.Run(ctx, fmt.Sprintf(`
			awk '/^usage_usec/ {print $2 / 1e6}' /sys/fs/cgroup/system.slice/%s.service/cpu.stat
			awk '/^VmRSS/ {print $2 * 1024 / 1e6}' /proc/$(systemctl show --value -p MainPID %[1]s)/status`, unit))
		if err == nil {
			_, err = fmt.Sscan(output, &agentAndSlurmd[side].cpuSeconds, &agentAndSlurmd[side].residentMB)
		}
		if err != nil {
			return agentAndSlurmd, err
		}
	}
	return agentAndSlurmd, nil
}

// idleAgent compares with slurmd on the same node, over a time that holds several of every timer.
func idleAgent(ctx context.Context, name, binary string) error {
	const span = 5 * time.Minute
	return onFormedNode(ctx, binary, func(node *lab.Host) error {
		before, err := readUsage(ctx, node)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(span):
		}
		after, err := readUsage(ctx, node)
		if err != nil {
			return err
		}
		percent := func(side int) float64 {
			return 100 * (after[side].cpuSeconds - before[side].cpuSeconds) / span.Seconds()
		}
		report(name+"-cpu-percent", percent(0), percent(1))
		report(name+"-resident-mb", after[0].residentMB, after[1].residentMB)
		return nil
	})
}
