//go:build e2e && slow

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// The lab has no NFS service, so one of the storage node's shares also stands in for a managed one.
func TestSlowStartScriptsFormAClusterWithAStorageNode(t *testing.T) {
	hosts, cloud := newCloud(t, lab.VMWithStartScript)
	admin := newLaptop(t, hosts, "HPCAGENT_TERRAFORM=terraform")
	write := func(managed string) {
		admin.write(t, "demo.yaml", ownModuleFile{
			module: absolute(t, "testdata/lab-cloud"), api: cloud.URL, count: 1, allowed: "203.0.113.7",
			moduleSettings: "data_device: '/dev/disk/by-id/*lab-data*', share_source: '" + lab.StorageAddress + ":/apps'",
			morePools:      ", {role: storage, addresses: [" + lab.StorageAddress + "]}",
			home:           "nfs, shares: [{path: /apps}], managed: [" + managed + "]",
		}.String())
	}
	write("{path: /cloud, size_gb: 1, only: {roles: [compute]}}")
	require.Contains(t, run(t, admin, upWithFile), "on 1 of 1 nodes of pool compute through Slurm, from the shared home.")
	head, server, node := cloud.Machine(headAddress), cloud.Machine(lab.StorageAddress), cloud.Machine(firstNode)
	for _, host := range []*lab.Host{head, server, node} {
		run(t, host, "test ! -e /var/lib/cloud/instance")
	}
	assert.Equal(t, lab.StorageAddress+":/home", run(t, head, "findmnt -no SOURCE /home"))
	assert.Equal(t, "hpcagent-data", run(t, server, "echo served >/apps/file; for at in /home /apps; do findmnt -no LABEL $at; done | uniq"))
	assert.Equal(t, "served\nserved", run(t, node, "cat /apps/file /cloud/file"))
	assert.NotContains(t, run(t, server, "exportfs"), "/24", "only the cluster's machines are let in")
	connect := "bash -c ': <>/dev/tcp/" + lab.StorageAddress + "/2049'"
	assert.Contains(t, fails(t, node, connect+"; echo only root; "+asUser(connect)), "only root")

	t.Run("a start script changes nothing when it runs again", func(t *testing.T) {
		const keys = "cat /etc/ssh/ssh_host_ed25519_key /var/lib/hpcagent/agent/identity.json"
		for _, host := range []*lab.Host{head, node} {
			assert.Equal(t, run(t, host, keys), run(t, host, "env -i /bin/sh /run/seed/user-data; "+keys))
		}
	})
	t.Run("the homes outlive the storage node", func(t *testing.T) {
		run(t, head, asUser("echo mine >file"))
		assert.Contains(t, fails(t, admin, "hpcagent node remove storage-001 --yes"), "can only be replaced")
		run(t, admin, "hpcagent node replace storage-001 --yes")
		assert.Equal(t, "mine", run(t, head, asUser("srun -I300 cat file")))
	})
	t.Run("a share goes only when that is asked for", func(t *testing.T) {
		write("")
		assert.Contains(t, fails(t, admin, upWithFile), "remove share /cloud with all its files")
		run(t, admin, upWithFile+" --delete-data")
		eventually(t, node, bootTime, "findmnt /cloud || echo gone", "gone")
		run(t, node, asUser(connect))
	})
}

// Only VMs have NFS, whose server here squashes root.
func TestSlowHeadsShareAStorageNode(t *testing.T) {
	hosts, cloud := newCloud(t, lab.VM)
	admin := newLaptop(t, hosts, "HPCAGENT_TERRAFORM=terraform")
	admin.write(t, "demo.yaml", ownModuleFile{
		module: absolute(t, "testdata/lab-cloud"), api: cloud.URL, count: 1, allowed: "203.0.113.7", home: "nfs", more: "head: {count: 2}",
		moduleSettings: "data_device: '/dev/disk/by-id/*lab-data*'", morePools: ", {role: storage, addresses: [" + lab.StorageAddress + "]}",
	}.String())
	require.Contains(t, run(t, admin, upWithFile), "from the shared home.")
	first, second := cloud.Machine(headAddress), cloud.Machine(secondHead)
	run(t, first, asUser("sbatch -J lasting -o out --wrap 'until [ -e end ]; do sleep 1; ls >/dev/null; done; echo finished'"))
	eventually(t, first, bootTime, "squeue -ho %T", "RUNNING")
	run(t, first, "cd /tmp; HPCAGENT_BACKUP_PASSPHRASE=long-enough-for-a-test hpcagent backup b.age")
	time.Sleep(saveTime)

	first.PowerOff()
	eventually(t, admin, bootTime, "hpcagent ssh -- squeue -ho %T", "RUNNING")
	require.NoError(t, first.PowerOn(t.Context()))
	eventually(t, admin, bootTime, "hpcagent status --json", allReady)
	eventually(t, admin, bootTime, "hpcagent status", "Slurm's controller is on head2")
	run(t, second, asUser("touch end"))
	eventually(t, first, bootTime, "squeue -h -t all -n lasting -o %T", "COMPLETED")
	assert.Equal(t, "finished", run(t, first, asUser("cat out")))
}
