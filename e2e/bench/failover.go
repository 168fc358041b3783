package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"hpcagent/e2e/lab"
)

// What must work again on a head that is left, and the daemon whose restart on a healthy cluster is the baseline.
var recoveries = [2]struct{ suffix, command, unit string }{
	{"-headd", "hpcagent token", "hpcagent-headd"},
	{"", "cd /tmp; sbatch -H --wrap true", "slurmctld"},
}

// failover cuts the power of the head that leads and runs the queue, in a fresh cluster each round.
func failover(ctx context.Context, name, binary string) error {
	const rounds = 5
	var ours, baselines [2][]float64
	err := formation{kind: lab.Container, hosts: 4}.onHosts(ctx, func(hosts *lab.Lab) error {
		for round := range rounds {
			if err := errors.Join(reset(ctx, hosts, binary), formWithThreeHeads(ctx, hosts, round)); err != nil {
				return err
			}
			first, survivor := hosts.Hosts[0], hosts.Hosts[2]
			works := func(command string) (string, error) {
				return "", lab.Eventually(ctx, 2*time.Minute, func() error { _, err := survivor.Run(ctx, command); return err })
			}
			var group errgroup.Group
			if err := first.CutPower(ctx); err != nil {
				return err
			}
			for at, recovery := range recoveries {
				group.Go(func() error {
					took, err := timed(func() (string, error) { return works(recovery.command) })
					ours[at] = append(ours[at], took)
					return err
				})
			}
			if err := errors.Join(group.Wait(), timeRestarts(ctx, hosts, binary, &baselines)); err != nil {
				return err
			}
			log.Printf("%s: head daemon %.2f, sbatch %.2f", name, ours[0], ours[1])
		}
		return nil
	})
	for at, recovery := range recoveries {
		if err == nil {
			report(name+recovery.suffix, median(ours[at]), median(baselines[at]))
		}
	}
	return err
}

func formWithThreeHeads(ctx context.Context, hosts *lab.Lab, round int) error {
	first := hosts.Hosts[0]
	file := fmt.Sprintf("{version: 1, provider: {type: none}, %s, head: {count: 3, state: /shared/%d}}", lab.SharedState, round)
	tokens, err := first.Feed(ctx, strings.NewReader(file), "hpcagent init -f - >&2; hpcagent token --head; hpcagent token --head; hpcagent token")
	for at, token := range strings.Fields(tokens) {
		if err == nil {
			_, err = hosts.Hosts[at+1].Run(ctx, "hpcagent join "+token)
		}
	}
	if err != nil {
		return err
	}
	// A backup controller takes a few seconds before it begins to watch.
	time.Sleep(10 * time.Second)
	return lab.Eventually(ctx, time.Minute, func() error { _, _, err := lab.Leading(ctx, first); return err })
}

func timeRestarts(ctx context.Context, hosts *lab.Lab, binary string, times *[2][]float64) error {
	// The pool keeps room for a token.
	alone := formation{hosts: len(hosts.Hosts) + 1, home: "none"}
	if err := errors.Join(reset(ctx, hosts, binary), alone.withAgent(ctx, hosts)); err != nil {
		return err
	}
	for at, recovery := range recoveries {
		took, err := timed(func() (string, error) {
			return hosts.Hosts[0].Run(ctx, "systemctl restart "+recovery.unit+"; "+recovery.command)
		})
		if times[at] = append(times[at], took); err != nil {
			return err
		}
	}
	return nil
}
