//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func TestAPlatformThatChoosesAddressesAndFailsLate(t *testing.T) {
	t.Parallel()
	hosts, cloud := newCloud(t, lab.Container)
	admin := newLaptop(t, hosts, "HPCAGENT_TERRAFORM=tofu")
	write := func(pool string) {
		admin.write(t, "demo.yaml", fmt.Sprintf("{version: 1, name: demo, network: {allowed_ips: [192.168.100.1]}, storage: {home: none}, slurm: {ssh_needs_job: false},\n"+
			"provider: {type: terraform, module: %q, assigns_addresses: true, settings: {api: %q, fails_if: %q}},\n"+
			"pools: [{cpus: 1, %s}, {name: login, role: login, addresses: [192.168.100.99]}]}", absolute(t, "testdata/lab-cloud"), cloud.URL, admin.home+"/fail", pool))
	}
	write("count: 1")
	assert.Contains(t, fails(t, admin, "touch fail; "+upWithFile), "What was made is kept")
	assert.Equal(t, []string{"create " + headAddress}, cloud.Events())
	require.Contains(t, run(t, admin, "rm fail; "+upWithFile), "ran 1 MPI ranks on 1 of 1 nodes")
	assert.Equal(t, []string{"create 192.168.100.53", "create 192.168.100.99"}, cloud.Events(), "the head was made in spite of the error")

	t.Run("a node that was made in spite of an error joins", func(t *testing.T) {
		write("count: 2")
		fails(t, admin, "touch fail; "+upWithFile)
		assert.Contains(t, run(t, admin, "rm fail; "+upWithFile), "on 2 of 2 nodes")
		assert.Equal(t, []string{"create 192.168.100.56"}, cloud.Events())
		assert.Equal(t, "192.168.100.56", nodesOf(t, admin)["compute-002"].Address)
	})
	t.Run("a trigger replaces one pool's nodes, at their addresses", func(t *testing.T) {
		write("count: 2, replace_trigger: monday")
		assert.Contains(t, run(t, admin, upWithFile), "on 2 of 2 nodes")
		assert.Equal(t, []string{"create 192.168.100.53", "create 192.168.100.56", "delete 192.168.100.53", "delete 192.168.100.56"}, cloud.Events())
		run(t, admin, upWithFile)
		assert.Empty(t, cloud.Events())
	})
	t.Run("a running node cannot be given another address", func(t *testing.T) {
		write("count: 2, replace_trigger: monday, addresses: [192.168.100.53, 192.168.100.80]")
		assert.Contains(t, fails(t, admin, upWithFile), "the address of compute-002 cannot change")
	})
}
