package steps

import (
	"context"
	"os"
	"strconv"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

const neighbourLimits = "/proc/sys/net/ipv4/neigh/default/"

// Neighbours makes room for the whole cluster in the kernel's ARP table. By default that drops packets beyond 1,024 peers.
func Neighbours(machine host.Host) converge.Step {
	const fitsByDefault = 256
	run := func(_ context.Context, facts converge.Facts) (string, error) {
		// Above the first limit entries are evicted early, and above the second none is added.
		for file, perNode := range map[string]int{"gc_thresh2": 2, "gc_thresh3": 4} {
			// A container has no such file, as the table is its host's.
			limit, missing := strconv.Atoi(strings.Join(machine.Words(neighbourLimits+file), ""))
			if wanted := perNode * facts.MostNodes(); missing == nil && limit < wanted {
				if err := os.WriteFile(machine.Path(neighbourLimits+file), []byte(strconv.Itoa(wanted)), 0); err != nil {
					return "", err
				}
			}
		}
		return "", nil
	}
	return converge.Step{Name: "neighbours", Run: run}.OnlyIf(func(facts converge.Facts) bool { return facts.MostNodes() > fitsByDefault })
}
