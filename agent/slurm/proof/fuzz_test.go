package proof

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTheJobsOutput(f *testing.F) {
	f.Add("rank 0 of 2 on a-001: sum 3\nrank 1 of 2 on a-002: sum 3\n")
	f.Fuzz(func(t *testing.T, output string) {
		if lines, err := (job{nodes: []string{"a-001", "a-002"}, ranksPerNode: 1}).check(output); err == nil {
			require.Len(t, lines, 2)
		}
	})
}
