package proof

import (
	"fmt"
	"slices"
	"strings"

	"hpcagent/agent/host"
)

// check judges by the output alone, as srun can exit 0 having launched nothing. It returns the lines in rank order.
func (j job) check(output string) ([]string, error) {
	lines, ranksOn := make([]string, j.ranks()), map[string]int{}
	wantedSum := j.ranks() * (j.ranks() + 1) / 2
	for line := range strings.Lines(output) {
		var rank, ranks, sum int
		var node string
		if _, err := fmt.Sscanf(line, "rank %d of %d on %s sum %d", &rank, &ranks, &node, &sum); err != nil {
			continue
		}
		if ranks != j.ranks() || sum != wantedSum || rank < 0 || rank >= ranks {
			return nil, fmt.Errorf("expected %d ranks that add up to %d, but got %q", j.ranks(), wantedSum, strings.TrimSpace(line))
		}
		node, _, _ = strings.Cut(strings.TrimSuffix(node, ":"), ".")
		lines[rank] = line
		ranksOn[node]++
	}
	for _, node := range j.nodes {
		if ranksOn[node] != j.ranksPerNode {
			return nil, fmt.Errorf("%s ran %d ranks, not %d; the job printed %q", node, ranksOn[node], j.ranksPerNode, host.LastLines(output))
		}
	}
	if missing := slices.Index(lines, ""); missing >= 0 {
		return nil, fmt.Errorf("rank %d printed nothing", missing)
	}
	return lines, nil
}

func excerpt(lines []string) string {
	const shown = 16
	if len(lines) <= shown {
		return strings.Join(lines, "")
	}
	return fmt.Sprintf("%s... and %d more ranks\n", strings.Join(lines[:shown], ""), len(lines)-shown)
}
