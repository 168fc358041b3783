//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

const secondHead, thirdHead = "192.168.100.51", "192.168.100.52"

func TestSeveralHeadsOnACloud(t *testing.T) {
	t.Parallel()
	c := planElasticCluster(t, newLab(t), lab.Debian13)
	c.admin.write(t, "head.env", "LAB_KEY=k3y")
	up := func(t *testing.T, heads int) {
		t.Helper()
		c.storage, c.settings = lab.SharedState, fmt.Sprintf("head: {count: %d, state: /shared/state},", heads)
		c.write(t, "name: compute, min: 1, max: 4")
		require.Contains(t, run(t, c.admin, "HPCAGENT_AUTOSCALER_ENV=head.env "+upWithFile), "Verified: hpcuser ran")
		c.awaitNone(t, "/")
	}
	fixedEvents := func() (events []string) {
		for _, event := range c.cloud.Events() {
			if strings.Contains(event, ".5") {
				events = append(events, event)
			}
		}
		return events
	}
	up(t, 3)
	assert.Equal(t, []string{"create " + headAddress, "create " + secondHead, "create " + thirdHead}, fixedEvents())
	assert.Equal(t, "head3", run(t, c.admin, "hpcagent ssh head3 -- hostname"))

	t.Run("without the first head, the admin gets in and another head finishes the scaling", func(t *testing.T) {
		c.head = c.cloud.Machine(thirdHead)
		job := c.submit(t, "-H -w compute-002,compute-003 --wrap 'srun true'")
		time.Sleep(saveTime)
		// The head goes while the cloud has its calls in hand.
		powerOff := sync.OnceFunc(c.cloud.Machine(headAddress).PowerOff)
		c.faults.Store("compute", cloudFault(func() (string, error) { powerOff(); return "", nil }))
		run(t, c.head, "scontrol release "+job)
		eventually(t, c.admin, takeover, "hpcagent status | grep '^head '", "offline")
		assert.Equal(t, "head2\ncompute-001", run(t, c.admin, "hpcagent ssh -- hostname; hpcagent ssh compute-001 -- hostname"))
		c.awaitJob(t, job, "JobState=COMPLETED")
		c.awaitJob(t, c.submit(t, "-w compute-004 --wrap true"), "JobState=COMPLETED")
		c.awaitNone(t, "/")
		assert.NotContains(t, run(t, c.head, "journalctl -u hpcagent-autoscale")+run(t, c.cloud.Machine(secondHead), "journalctl -u hpcagent-autoscale"), "is in use",
			"no machine is asked for while it exists")
		run(t, c.admin, "hpcagent rotate ssh-key; hpcagent rotate password; hpcagent rotate munge")
	})
	t.Run("the first head is made anew", func(t *testing.T) {
		assert.Contains(t, run(t, c.admin, "hpcagent node replace head --yes 2>&1"), "Cluster demo is ready")
		assert.Equal(t, []string{"create " + headAddress, "delete " + headAddress}, fixedEvents())
		assert.Equal(t, "head", run(t, c.admin, "hpcagent ssh -- hostname"))
	})
	t.Run("of two heads, a lost one is replaced", func(t *testing.T) {
		up(t, 2)
		assert.Equal(t, []string{"delete " + thirdHead}, fixedEvents())
		time.Sleep(saveTime)
		c.cloud.Machine(secondHead).PowerOff()
		eventually(t, c.admin, takeover, "hpcagent status", "changes are paused")
		assert.Contains(t, fails(t, c.admin, "hpcagent node replace head2"), "add --yes")
		assert.Contains(t, run(t, c.admin, "hpcagent node replace head2 --yes 2>&1"), "Cluster demo is ready")
		assert.Equal(t, "head2", run(t, c.admin, "hpcagent ssh head2 -- hostname"))
	})
	t.Run("the queue outlives all machines", func(t *testing.T) {
		c.head = c.cloud.Machine(headAddress)
		c.submit(t, "-H -J kept --wrap true")
		run(t, c.admin, "hpcagent down --yes")
		up(t, 2)
		assert.Equal(t, "kept", run(t, c.admin, "hpcagent ssh head2 -- squeue -ho %j"))
	})
}
