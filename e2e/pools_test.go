//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func TestPoolsDiffer(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		hosts := boot(t, newLab(t), lab.Container, image, 4)
		head, short, arm, gpu := hosts[0], hosts[1], hosts[2], hosts[3]
		run(t, head, initScript("pools: [{name: short, cpus: 1, time_limit: 2m, features: [fast], smt: false}, {name: arm, arch: aarch64}, {name: gpu, gpus: 1}]"))
		run(t, short, joinScript(t, head, "--pool short"))

		t.Run("a pool has one architecture, and builds its own programs", func(t *testing.T) {
			assert.Contains(t, fails(t, arm, joinScript(t, head, "--pool arm")), "pool arm needs arm64 machines, but this one is amd64")
			// Only hpcagent is emulated there.
			require.NoError(t, arm.Push(t.Context(), "/usr/bin/qemu-aarch64-static", "/usr/local/bin/emulate"))
			require.NoError(t, arm.Push(t.Context(), dist+"/lib/hpcagent/hpcagent-linux-arm64", "/usr/local/bin/hpcagent"))
			run(t, arm, `printf '[Service]\nExecStart=\nExecStart=/usr/local/bin/emulate /var/lib/hpcagent/bin/hpcagent agent\n' |
				install -D -m 644 /dev/stdin /etc/systemd/system/hpcagent-agent.service.d/emulate.conf
				emulate /usr/local/bin/hpcagent join `+run(t, head, "hpcagent token --pool arm"))
			assert.Regexp(t, `(?s)ran 1 MPI ranks on 1 of 1 nodes of pool short.*nodes of pool arm`, run(t, head, "hpcagent verify"))
			assert.Equal(t, "arm-001", run(t, head, "squeue -h -t all -n sh -o %N"), "it was compiled there")
		})
		t.Run("a node without its GPU is named, and takes no jobs", func(t *testing.T) {
			run(t, gpu, joinScript(t, head, "--pool gpu")+" --no-wait")
			eventually(t, head, time.Minute, "hpcagent status | grep gpu-001", "gpus: pool gpu has 1 on each node, but this one has 0: there is no NVIDIA device")
			assert.Equal(t, "inactive", run(t, gpu, "systemctl is-active slurmd || true"))
		})
		t.Run("a GPU that is found goes to one job at a time", func(t *testing.T) {
			require.NoError(t, gpu.Push(t.Context(), "../agent/gpu/testdata/tesla-t4.xml", "/root/recorded"))
			run(t, gpu, `mknod /dev/nvidia0 c 1 5; printf '#!/bin/sh\ncat /root/recorded\n' | install /dev/stdin /usr/bin/nvidia-smi`)
			eventually(t, head, time.Minute, "hpcagent status --json", allReady)
			assert.Equal(t, "0", run(t, head, asUser("srun -Q -I60 -p gpu --gpus 1 printenv CUDA_VISIBLE_DEVICES")))
			run(t, head, asUser("sbatch -p gpu --gpus 1 --wrap 'sleep 600'"))
			eventually(t, head, time.Minute, "squeue -h -o %T", "RUNNING")
			assert.Contains(t, fails(t, head, asUser("srun -I1 -p gpu --gpus 1 true")), "Unable to allocate")
		})
		t.Run("limits and features reach Slurm, and change in place", func(t *testing.T) {
			const shown = "sinfo -h -p short -o '%P %l %c %f'"
			assert.Equal(t, "short* 2:00 1 fast", run(t, head, shown))
			run(t, head, applyScript("pools: [{name: short, cpus: 1, time_limit: 1d, features: [big], smt: false}, {name: arm, arch: arm64}, {name: gpu, gpus: 1}]"))
			assert.Equal(t, "short* 1-00:00:00 1 big", run(t, head, shown))
			assert.Equal(t, "short-001\ngpu-001", run(t, head, asUser("srun -Q -C big hostname; squeue -h -t running -o %N")))
		})
	})
}

func TestAClusterWithoutASchedulerIsForAnsible(t *testing.T) {
	t.Parallel()
	network := newLab(t)
	hosts := boot(t, network, lab.Container, lab.Blank, 3)
	head, admin := hosts[0], newLaptop(t, network)
	run(t, head, initScript("scheduler: none\npools: [{name: big-mem}, {role: control-plane}]"))
	run(t, hosts[1], joinScript(t, head, "--pool big-mem")+"; id hpcuser; test ! -e /usr/sbin/munged -a ! -e /etc/slurm")
	run(t, hosts[2], joinScript(t, head, "--pool control-plane"))
	assert.Contains(t, run(t, head, "hpcagent verify"), "all 3 machines have passed their steps. Skipped: the MPI job")
	assert.Contains(t, fails(t, hosts[1], "hpcagent inventory"), "run this on the head")
	assert.Contains(t, fails(t, head, "hpcagent rotate munge"), "has no munge key")

	admin.write(t, "hosts.yaml", run(t, head, "hpcagent inventory --kubespray"))
	const ansible = "export LC_ALL=C.UTF-8 ANSIBLE_INVENTORY_UNPARSED_FAILED=1; ansible-inventory </dev/null 2>&1 -i hosts.yaml "
	assert.Equal(t, "@k8s_cluster: |--@kube_control_plane: | |--control-plane-001 |--@kube_node: | |--big-mem-001",
		strings.Join(strings.Fields(run(t, admin, ansible+"--graph k8s_cluster")), " "))
	assert.Equal(t, "@pool_big_mem:\n  |--big-mem-001", run(t, admin, ansible+"--graph pool_big_mem"))
	assert.Contains(t, run(t, admin, ansible+"--host head"), `"ansible_host": "`+head.Address)
}

func TestTheControllerTakesTenThousandNodes(t *testing.T) {
	t.Parallel()
	hosts := boot(t, newLab(t), lab.Container, lab.Debian13, 2)
	form(t, hosts, "network: {cidr: 192.168.0.0/16}\npools: [{count: 10000}]")
	assert.Equal(t, "10000", run(t, hosts[0], "scontrol --future --oneliner show nodes | wc -l"))
	assert.Equal(t, "compute-001", run(t, hosts[0], asUser("cd /tmp; srun -Q hostname")))
}
