package slurm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/proto/hpcv1"
)

func TestExpandNodes(t *testing.T) {
	names, err := ExpandNodes("a-b-[008-010,999-1000],c-002,d-[1001]")
	require.NoError(t, err)
	assert.Equal(t, []string{"a-b-008", "a-b-009", "a-b-010", "a-b-999", "a-b-1000", "c-002", "d-1001"}, names)
	_, err = ExpandNodes("a-[1-99999999999]")
	assert.ErrorContains(t, err, "not a list of this cluster's nodes")
}

func TestSlurmAndTheLeasesAreBroughtIntoLine(t *testing.T) {
	nodes := parseElastic(`a-001|idle|none
a-002|idle+cloud+powered_down|none
a-003|allocated+cloud+not_responding+powering_up|none
a-004|allocated+cloud|none
a-005|allocated+cloud|none
a-006|idle+cloud+drain+powered_down|hpcagent scaling: paused
a-007|idle+cloud+drain+powered_down|an admin's | own
a-008|down+cloud+powered_down|ResumeTimeout reached
a-009|idle+cloud+powered_down+not_responding|hpcagent scaling: paused
a-010|idle+cloud+drain+powered_down+not_responding|an admin's
a-011|allocated+cloud+power_down|none
a-012|mixed+cloud+powered_down|none
b-001|idle+cloud+powered_down|none
b-002|allocated+cloud+powering_up|none
b-003|idle+cloud+drain+powered_down|an admin's
`)
	up, gone := hpcv1.LeasePhase_LEASE_PHASE_BOOTED, hpcv1.LeasePhase_LEASE_PHASE_ENDING
	assert.Equal(t, Differences{
		Suspend: []string{"a-002"}, Resume: []string{"a-003"}, abandoned: []string{"a-005", "a-011", "b-002"}, stuck: []string{"a-011"}, dormant: []string{"a-012"},
		barred: map[string][]string{"hpcagent scaling: over quota": {"b-001"}}, unbarred: []string{"a-006"}, down: []string{"a-008"}, unheard: []string{"a-009"},
	}, Compare(nodes, &hpcv1.Fleet{
		Leases: []*hpcv1.Lease{{Name: "a-002", Phase: up}, {Name: "a-004", Phase: up}, {Name: "a-005", Phase: gone}},
		Pools:  []*hpcv1.PoolRecord{{Name: "a"}, {Name: "b", Closed: "over quota"}},
	}))
}
