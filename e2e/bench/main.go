// Command bench prints one line for each figure: name, ours, the baseline from the same run, and their ratio.
// Arguments: the hpcagent binary, and optionally the start of the names to run.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"

	"hpcagent/e2e/lab"
)

type benchmark struct {
	name string
	run  func(ctx context.Context, name, binary string) error
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: bench BINARY [NAME]")
	}
	if part := parts[os.Getenv(partVariable)]; part != nil {
		if err := part(context.Background(), os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := run(os.Args[1], strings.Join(os.Args[2:], "")); err != nil {
		log.Fatal(err)
	}
}

func run(binary, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	benchmarks := slices.DeleteFunc([]benchmark{
		{"form-3-containers", formation{kind: lab.Container, hosts: 3, home: "none", rounds: 7}.compare},
		{"form-33-containers", formation{kind: lab.Container, hosts: 33, home: "none", rounds: 5}.compare},
		{"form-3-vms", formation{kind: lab.VM, hosts: 3, home: "nfs", rounds: 3}.compare},
		{"terraform-2-nodes", terraformOverhead(2)},
		{"terraform-200-nodes", terraformOverhead(200)},
		{"rotate", rotation},
		{"munge", mungeRotations},
		{"drift", driftRepair},
		{"apply", applyOn33},
		{"users", manyUsers},
		{"commands-on-3", commandsOn(3)},
		{"commands-on-40", commandsOn(40)},
		{"scale-up-of-5", scaleUp(lab.Container, 5)},
		{"scale-up-of-500", scaleUp(lab.Container, 500)},
		{"scale-up-vms", scaleUp(lab.VM, 500)},
		{"join-only-1000", manyJoins("joins", 1000)},
		{"join-10000", manyJoins("joins", 10000)},
		{"heads-join-10000", manyJoins("head joins", 10000)},
		{"dashboard-10000", manyJoins("dashboard", 10000)},
		{"failover", failover},
		{"status-node", statusOnNode},
		{"idle", idleAgent},
	}, func(b benchmark) bool { return !strings.HasPrefix(b.name, only) })
	if len(benchmarks) == 0 {
		return fmt.Errorf("no benchmark's name starts with %q", only)
	}
	for _, benchmark := range benchmarks {
		if err := benchmark.run(ctx, benchmark.name, binary); err != nil {
			return fmt.Errorf("%s: %w", benchmark.name, err)
		}
	}
	return nil
}

func report(name string, ours, baseline float64) {
	fmt.Printf("%-20s %9.4f %9.4f %6.2f\n", name, ours, baseline, ours/baseline)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
