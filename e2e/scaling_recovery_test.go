//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const savedNodes = "/var/spool/hpcagent/slurmctld/node_state"

// withoutController runs a script while Slurm's files are whole and up to date.
func (c *elasticCluster) withoutController(t *testing.T, script string) {
	t.Helper()
	run(t, c.head, "systemctl stop hpcagent-agent; systemctl stop slurmctld; "+script+"; systemctl start hpcagent-agent")
	eventually(t, c.head, time.Minute, "scontrol ping", "UP")
}

// rewindNodes restarts the controller with an older record of its nodes than of its jobs, as a power cut can leave them.
func (c *elasticCluster) rewindNodes(t *testing.T, earlier string) {
	t.Helper()
	c.withoutController(t, "cp -p "+earlier+" "+savedNodes)
}

func (c *elasticCluster) recoversFromPowerCuts(t *testing.T) {
	t.Helper()
	c.awaitNone(t, "/")
	eventually(t, c.head, time.Minute, "sleep 1; echo all $(sinfo -hN -o %T | sort -u).", "all idle~.")
	c.withoutController(t, "cp -p "+savedNodes+" /root/off")
	job := c.submit(t, "-w compute-005 --wrap 'srun sleep 1d'")
	c.awaitJob(t, job, "JobState=RUNNING")

	t.Run("a job on a new machine outlives the head's power cut", func(t *testing.T) {
		node := c.cloud.Machine(c.cloud.Tagged("/")[0])
		time.Sleep(saveTime)
		process := run(t, node, "pgrep -x sleep")
		run(t, c.head, "cp -p "+savedNodes+" /root/busy")
		powerCycle(t, c.head)
		eventually(t, c.head, time.Minute, "sleep 1; sinfo -hn compute-005 -o %T.", "allocated.")
		assert.Equal(t, "compute-005", run(t, c.head, asUser("srun -Q -D /tmp --overlap --jobid "+job+" hostname")))
		assert.Equal(t, process, run(t, node, "pgrep -x sleep"))
	})
	t.Run("a job on a node that Slurm recovers as off is run again", func(t *testing.T) {
		c.rewindNodes(t, "/root/off")
		eventually(t, c.head, time.Minute, "sleep 1; scontrol -o show job "+job, "Restarts=1")
	})
	run(t, c.head, "scancel "+job)
	c.awaitNone(t, "/")
	t.Run("a node that Slurm recovers as allocated to no job is freed", func(t *testing.T) {
		c.rewindNodes(t, "/root/busy")
		eventually(t, c.head, time.Minute, "sleep 1; sinfo -hn compute-005 -o %T", "idle~")
	})
}
