package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hpcagent/e2e/lab"
)

func onFormedCluster(ctx context.Context, binary string, hosts int, use func(*lab.Lab) error) error {
	cluster := formation{kind: lab.Container, hosts: hosts, home: "none"}
	return cluster.onHosts(ctx, func(hosts *lab.Lab) error {
		if err := errors.Join(reset(ctx, hosts, binary), cluster.withAgent(ctx, hosts)); err != nil {
			return err
		}
		return use(hosts)
	})
}

// alternate times two scripts by turns, and returns the medians. Each is told the round.
func alternate(rounds int, ours, baseline func(round int) (string, error)) (oursTook, baselineTook float64, err error) {
	var times [2][]float64
	for round := range rounds {
		for side, do := range []func(int) (string, error){ours, baseline} {
			took, err := timed(func() (string, error) { return do(round) })
			if err != nil {
				return 0, 0, err
			}
			times[side] = append(times[side], took)
			// Whatever it has set off is over before the next.
			time.Sleep(time.Second)
		}
	}
	return median(times[0]), median(times[1]), nil
}

// mungeRotations compares the slowest with the median, and the loop's failed steps with all its steps.
func mungeRotations(ctx context.Context, name, binary string) error {
	const rotations = 100
	return onFormedCluster(ctx, binary, 3, func(hosts *lab.Lab) error {
		head := hosts.Hosts[0]
		load, err := lab.StartLoad(ctx, head)
		times := make([]float64, rotations)
		for i := 0; i < rotations && err == nil; i++ {
			times[i], err = timed(func() (string, error) { return head.Run(ctx, "hpcagent rotate munge") })
		}
		if err != nil {
			return err
		}
		steps, failed, err := load.Check(ctx)
		if err == nil {
			report(name+"-slowest", slices.Max(times), median(times))
			report(name+"-failed-steps", float64(failed), float64(steps))
		}
		return err
	})
}

// driftRepair compares with the same edit undone by hand.
func driftRepair(ctx context.Context, name, binary string) error {
	const await = "; until grep -q btl_tcp_if_include $f; do sleep 0.005; done"
	return onFormedCluster(ctx, binary, 3, func(hosts *lab.Lab) error {
		edit := func(file, then string) func(int) (string, error) {
			return func(int) (string, error) {
				return hosts.Hosts[1].Run(ctx, "f="+file+"; touch $f; sed -i /btl_tcp_if_include/d $f"+then+await)
			}
		}
		ours, byHand, err := alternate(9, edit("/etc/openmpi/openmpi-mca-params.conf", ""), edit("/root/copy", "; echo btl_tcp_if_include >>$f"))
		if err == nil {
			report(name, ours, byHand)
		}
		return err
	})
}

// applyOn33 compares a changed setting with having all daemons reload, and a file that changes nothing with asking Slurm for its settings.
func applyOn33(ctx context.Context, name, binary string) error {
	const (
		apply    = "printf 'version: 1\\nprovider: {type: none}\\nstorage: {home: none}\\nslurm: {settings: {MaxJobCount: %d}}' | hpcagent apply -f -"
		onAll    = "; srun -N32 true"
		jobCount = 5000
	)
	return onFormedCluster(ctx, binary, 33, func(hosts *lab.Lab) error {
		head := hosts.Hosts[0]
		always := func(script string) func(int) (string, error) {
			return func(int) (string, error) { return head.Run(ctx, script) }
		}
		const rounds = 5
		ours, bare, err := alternate(rounds,
			func(round int) (string, error) { return head.Run(ctx, fmt.Sprintf(apply, jobCount+round)) }, always("scontrol reconfigure"+onAll))
		if err != nil {
			return err
		}
		report(name+"-33-changed", ours, bare)
		if ours, bare, err = alternate(rounds, always(fmt.Sprintf(apply, jobCount+rounds-1)), always("scontrol show config")); err == nil {
			report(name+"-33-unchanged", ours, bare)
		}
		return err
	})
}
