package slurm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyComplaintsAboutTheSettingsRefuseThem(t *testing.T) {
	const busyHead = "slurmctld: error: High latency for 1000 calls to gettimeofday(): 4210 microseconds\n" +
		"slurmctld: error: Could not open node state file /run/trial/node_state: No such file or directory\n"
	assert.NoError(t, judgeTrial(busyHead, true))
	assert.EqualError(t, judgeTrial(busyHead+"slurmctld: error: Invalid bf_interval: -5\n", true), "slurm.settings: Slurm rejects them: Invalid bf_interval: -5")
	assert.ErrorContains(t, judgeTrial(busyHead, false), "does not answer")
}
