package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"hpcagent/e2e/lab"
)

//go:embed floor.sh
var floorScript string

// formation times the way from booted hosts to a job that has run on every node.
type formation struct {
	kind          lab.Kind
	hosts, rounds int
	home          string
}

// compare takes turns between the two on the same hosts, made blank each time, and reports the medians.
func (f formation) compare(ctx context.Context, name, binary string) error {
	return f.onHosts(ctx, func(hosts *lab.Lab) error {
		var times [2][]float64
		for range f.rounds {
			for side, form := range []func(context.Context, *lab.Lab) error{f.withAgent, f.withScript} {
				if err := reset(ctx, hosts, binary); err != nil {
					return err
				}
				began := time.Now()
				if err := form(ctx, hosts); err != nil {
					return err
				}
				if err := f.runJob(ctx, hosts.Hosts[0]); err != nil {
					return err
				}
				times[side] = append(times[side], time.Since(began).Seconds())
			}
			log.Printf("%s: ours %.2f, script %.2f", name, times[0], times[1])
		}
		report(name, median(times[0]), median(times[1]))
		return nil
	})
}

func (f formation) onHosts(ctx context.Context, use func(*lab.Lab) error) error {
	hosts, err := lab.New(ctx)
	if err != nil {
		return err
	}
	if _, err = hosts.Boot(ctx, f.kind, lab.Debian13, f.hosts); err == nil {
		err = use(hosts)
	}
	return errors.Join(err, hosts.Close())
}

// reset leaves blank hosts that have the binary on disk.
func reset(ctx context.Context, hosts *lab.Lab, binary string) error {
	return hosts.Each(func(host *lab.Host) error {
		if err := host.Rewind(ctx); err != nil {
			return err
		}
		pushErr := host.Push(ctx, binary, "/usr/local/bin/hpcagent")
		_, syncErr := host.Run(ctx, "sync /usr/local/bin/hpcagent")
		return errors.Join(pushErr, syncErr)
	})
}

func (f formation) withScript(ctx context.Context, hosts *lab.Lab) error {
	return hosts.Each(func(host *lab.Host) error {
		_, err := host.Run(ctx, fmt.Sprintf("set -- %d %d %s\n%s", slices.Index(hosts.Hosts, host), f.hosts-1, f.home, floorScript))
		return err
	})
}

// withAgent does what the manual tells an admin to.
func (f formation) withAgent(ctx context.Context, hosts *lab.Lab) error {
	file := fmt.Sprintf("{version: 1, provider: {type: none}, pools: [{count: %d}], storage: {home: %s}}", f.hosts-1, f.home)
	output, err := hosts.Hosts[0].Feed(ctx, strings.NewReader(file), "hpcagent init -f - >&2"+strings.Repeat("; hpcagent token", f.hosts-1))
	if err != nil {
		return err
	}
	tokens := strings.Fields(output)
	return hosts.Each(func(host *lab.Host) (err error) {
		if place := slices.Index(hosts.Hosts, host); place > 0 {
			_, err = host.Feed(ctx, strings.NewReader(tokens[place-1]), "hpcagent join -")
		}
		return err
	})
}

func (f formation) runJob(ctx context.Context, head *lab.Host) error {
	output, err := head.Run(ctx, fmt.Sprintf("timeout 300 srun --quiet --chdir=/tmp --nodes=%d echo ran", f.hosts-1))
	if ran := strings.Count(output, "ran"); err == nil && ran != f.hosts-1 {
		return fmt.Errorf("the job ran on %d of %d nodes", ran, f.hosts-1)
	}
	return err
}
