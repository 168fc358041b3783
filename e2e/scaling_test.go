//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
	"hpcagent/headd/credentials/vaulttest"
)

// elasticCluster is on the lab's cloud, and its head scales it.
type elasticCluster struct {
	cloud *lab.Cloud
	admin *laptop
	head  *lab.Host
	// settings are more of its file, each with a comma after it.
	settings string
	// storage, if set, takes the place of having no shared homes.
	storage string
	// By pool: what its next machines meet, and how many have been asked for.
	faults, asked sync.Map
}

type cloudFault func() (prelude string, err error)

func (c *elasticCluster) write(t *testing.T, pools ...string) {
	t.Helper()
	for i, pool := range pools {
		pools[i] = "{cpus: 1, memory_mib: 500, idle_time: 5s, " + pool + "}"
	}
	c.admin.write(t, "demo.yaml", fmt.Sprintf("{version: 1, name: demo, provider: {type: terraform, module: %q, settings: {api: %q}},\n"+
		"network: {allowed_ips: [192.168.100.1]}, %s, %s pools: [%s]}", absolute(t, "testdata/lab-cloud"), c.cloud.URL,
		cmp.Or(c.storage, "storage: {home: none}"), c.settings, strings.Join(pools, ", ")))
}

func planElasticCluster(t *testing.T, hosts *lab.Lab, image *lab.Image, env ...string) *elasticCluster {
	t.Helper()
	cloud, err := hosts.Cloud(t.Context(), lab.Container, image)
	require.NoError(t, err)
	c := &elasticCluster{cloud: cloud, admin: newLaptop(t, hosts, append(env, "HPCAGENT_TERRAFORM=terraform")...)}
	cloud.Terraform, err = exec.LookPath("terraform")
	require.NoError(t, err)
	cloud.Admit = func(tag, key string) (string, error) {
		pool, _, _ := strings.Cut(filepath.Base(tag), "-")
		c.askedOf(pool).Add(1)
		if key != "k3y" {
			return "", errors.New("401: no such key")
		} else if fault, isSet := c.faults.Load(pool); isSet {
			return fault.(cloudFault)()
		}
		return "", nil
	}
	return c
}

func newElasticCluster(t *testing.T, pools ...string) *elasticCluster {
	t.Helper()
	c := planElasticCluster(t, newLab(t), lab.Debian13)
	c.write(t, pools...)
	c.admin.write(t, "head.env", "\ufeff# Saved on Windows\r\nexport LAB_KEY=\"k3y\"\r\n")
	assert.Contains(t, fails(t, c.admin, upWithFile), "name that in HPCAGENT_AUTOSCALER_ENV")
	output := run(t, c.admin, "HPCAGENT_AUTOSCALER_ENV=head.env "+upWithFile)
	t.Log(output)
	assert.Contains(t, output, "With no job, these still bill: head")
	require.Contains(t, output, "Verified: hpcuser ran")
	c.head = c.cloud.Machine(headAddress)
	c.awaitNone(t, "/")
	return c
}

func (c *elasticCluster) askedOf(pool string) *atomic.Int32 {
	count, _ := c.asked.LoadOrStore(pool, new(atomic.Int32))
	return count.(*atomic.Int32)
}

func (c *elasticCluster) awaitNone(t *testing.T, tag string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(c.cloud.Tagged(tag)) == 0 }, 3*time.Minute, 50*time.Millisecond, "machines tagged %s are left", tag)
}

func (c *elasticCluster) submit(t *testing.T, options string) (job string) {
	t.Helper()
	return run(t, c.head, asUser("cd /tmp; sbatch --parsable "+options))
}

// awaitJob spares a requeued job most of the two minutes that Slurm has it wait. For 10 s of them the controller
// still tries to end the job on the machine that has gone, and would end it on a new one with that address.
func (c *elasticCluster) awaitJob(t *testing.T, job, want string) {
	t.Helper()
	eventually(t, c.head, 4*time.Minute, "sleep 1; [ \"$(squeue -ho %r -j "+job+")\" != BeginTime ] || { sleep 15; scontrol update job "+job+" StartTime=now; }; scontrol -o show job "+job+
		"; sinfo -hNO NodeList,StateComplete:50,Reason:0", want)
}

// keepSubmitting makes held jobs until stop is called, which returns those that Slurm has accepted.
func keepSubmitting(t *testing.T, head *lab.Host) (stop func() []string) {
	ctx, cancel := context.WithCancel(t.Context())
	var accepted []string
	var submitting sync.WaitGroup
	submitting.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if job, err := head.Run(ctx, asUser("cd /tmp; sbatch --parsable -H --wrap true")); err == nil {
				accepted = append(accepted, strings.TrimSpace(job))
			}
		}
	})
	return func() []string { cancel(); submitting.Wait(); return accepted }
}

func TestAPoolGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	c := newElasticCluster(t, "name: compute, max: 100, price: 600")
	t.Run("a job gets its nodes, and they go when it is done", func(t *testing.T) {
		assert.Equal(t, "compute-001\ncompute-002\ncompute-003", run(t, c.head, asUser("cd /tmp; srun -Q -w compute-[001-003] hostname | sort")))
		assert.Equal(t, "compute-003", run(t, c.admin, "hpcagent ssh compute-003 -- hostname"))
		c.awaitNone(t, "/")
		eventually(t, c.admin, time.Minute, "hpcagent status", "Pool compute: 0 up, 0 starting and 0 stopping, of 0 to 100; ")
		assert.Contains(t, fails(t, c.admin, "hpcagent ssh compute-003 -- true"), "has none now")
		tokens := tokenPattern.FindAllString(c.cloud.UserData(), -1)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(tokens))), 5, "each machine has had a token of its own")
	})
	t.Run("a user has no credential, and starts no node but through Slurm", func(t *testing.T) {
		assert.Regexp(t, `(?s)denied.*denied.*error`, fails(t, c.head,
			asUser("cat /var/lib/hpcagent/head/autoscaler.json || ls /var/lib/hpcagent/autoscale || hpcagent power resume compute-009")))
		assert.Equal(t, "root 600", run(t, c.head, "stat -c '%U %a' /var/lib/hpcagent/head/autoscaler.json"))
		assert.NotContains(t, run(t, c.head, "journalctl -o cat")+c.cloud.UserData()+contentOf(t, filepath.Join(c.admin.home, clusterFolder)), "k3y")
		assert.Empty(t, c.cloud.Tagged("/"))
	})
	t.Run("no job lands on a node that is going", func(t *testing.T) {
		for range 3 {
			run(t, c.head, asUser("cd /tmp; srun -Q -w compute-001 true"))
			run(t, c.head, "timeout 60 sh -c 'until sinfo -hn compute-001 -o %t | grep -q [%~]; do sleep 0.02; done'")
			assert.Equal(t, "whole", run(t, c.head, asUser("cd /tmp; srun -Q -w compute-001 sh -c 'sleep 3; echo whole'")))
		}
	})
	t.Run("a node that was drained while off starts after a reload", func(t *testing.T) {
		run(t, c.head, "hpcagent node drain compute-007; hpcagent node resume compute-007; scontrol reconfigure")
		c.awaitJob(t, c.submit(t, "-w compute-007 --wrap true"), "JobState=COMPLETED")
	})
	c.recoversFromPowerCuts(t)
	t.Run("a changed range waits for the jobs on the nodes that go", func(t *testing.T) {
		job := c.submit(t, "-w compute-005 --wrap 'sleep 15'")
		c.awaitJob(t, job, "JobState=RUNNING")
		c.write(t, "name: compute, min: 1, max: 4, price: 600")
		assert.Contains(t, run(t, c.admin, upWithFile), "waiting for these to end: "+job)
		c.awaitJob(t, job, "JobState=COMPLETED")
		assert.Equal(t, "4", run(t, c.head, asUser("cd /tmp; srun -Q -N4 hostname | wc -l")))
		c.awaitNone(t, "/")
		assert.Regexp(t, `Pool compute: 1 up, .* 0\.\d\d node-hours, which cost [1-9]\d+\.00`, run(t, c.admin, "hpcagent status"))
		assert.NotNil(t, c.cloud.Machine(firstNode))
	})
	t.Run("a stop that is given up leaves a head that runs the queue", func(t *testing.T) {
		c.cloud.FailDeletes = math.MaxInt
		run(t, c.admin, `hpcagent stop --yes >stop.log 2>&1 &
			timeout 120 sh -c 'until grep -qs "Trying again" stop.log; do sleep 0.05; done'; kill $!; wait $! || true`)
		c.cloud.FailDeletes = 0
		assert.Contains(t, run(t, c.admin, "hpcagent start 2>&1"), "Cluster demo is ready")
	})
	t.Run("a stopped cluster has no machine, and starts with its queue", func(t *testing.T) {
		running, queued := c.submit(t, "-N4 --wrap 'sleep 8'"), c.submit(t, "-N4 --wrap 'sleep 999'")
		c.awaitJob(t, running, "JobState=RUNNING")
		stopSubmitting := keepSubmitting(t, c.head)
		assert.Contains(t, run(t, c.admin, "hpcagent stop --yes 2>&1"), "waiting for these to end: "+running)
		accepted := stopSubmitting()
		assert.Empty(t, c.cloud.Tagged(""))
		t.Log(run(t, c.admin, "hpcagent start 2>&1"))
		c.head = c.cloud.Machine(headAddress)
		require.NotEmpty(t, accepted)
		assert.Subset(t, strings.Fields(run(t, c.head, "squeue -ho %i")), accepted)
		assert.Regexp(t, "JobState=COMPLETED.*Restarts=0", run(t, c.head, "scontrol -o show job "+running))
		c.awaitJob(t, queued, "JobState=RUNNING")
		run(t, c.head, "scancel "+queued)
	})
	t.Run("down needs no head, and spares what is not ours", func(t *testing.T) {
		c.awaitJob(t, c.submit(t, "-N3 --wrap 'sleep 999'"), "JobState=RUNNING")
		require.NoError(t, c.cloud.CreateTagged(t.Context(), "192.168.100.200", "demo-other/compute-002", ""))
		require.NoError(t, c.cloud.Delete(t.Context(), headAddress))
		assert.Contains(t, run(t, c.admin, "hpcagent down --yes --delete-data 2>&1"), "removed compute-00")
		assert.Equal(t, []string{"192.168.100.200"}, c.cloud.Tagged(""))
	})
}

func TestScalingOnTheOldestSlurmWithACredentialFromVault(t *testing.T) {
	t.Parallel()
	hosts := newLab(t)
	vault := vaulttest.Start(t, hosts)
	c := planElasticCluster(t, hosts, lab.Debian12, append(vaultEnvironment(t, vault, "VAULT_"), vaultEnvironment(t, vault, "HPCAGENT_HEAD_VAULT_")...)...)
	inVault := fmt.Sprintf("vault: {address: %q, on_head: true}, ", vault.Address)
	c.settings = inVault + "autoscaler: {credentials: vault, vault_path: cloud/key},"
	c.write(t, "name: compute, max: 5")
	vault.Write(t, "cloud/key", map[string]any{"LAB_KEY": "k3y"})
	require.Contains(t, run(t, c.admin, upWithFile), "2 nodes that Slurm started")
	c.head = c.cloud.Machine(headAddress)
	c.awaitNone(t, "/")

	t.Run("elastic nodes follow a new munge key and a setting", func(t *testing.T) {
		job := c.submit(t, "-N2 --wrap 'until [ -e /tmp/go ]; do sleep 0.1; done; srun true'")
		c.awaitJob(t, job, "JobState=RUNNING")
		c.settings += "slurm: {settings: {SchedulerParameters: bf_continue}},"
		c.write(t, "name: compute, max: 5")
		run(t, c.admin, "hpcagent rotate munge; "+upWithFile)
		for _, address := range c.cloud.Tagged("/") {
			run(t, c.cloud.Machine(address), "touch /tmp/go")
		}
		c.awaitJob(t, job, "JobState=COMPLETED")
		c.awaitNone(t, "/")
	})
	t.Run("a head that loses power as machines are made leaks none", func(t *testing.T) {
		job := c.submit(t, "-H -N3 --wrap true")
		// Slurm saves a new job within seconds.
		run(t, c.head, "sleep 6; sync; scontrol release "+job)
		require.Eventually(t, func() bool { return len(c.cloud.Tagged("/")) > 0 }, time.Minute, 10*time.Millisecond)
		powerCycle(t, c.head)
		eventually(t, c.head, time.Minute, "sleep 1; scontrol ping && { scontrol release "+job+"; true; }", "UP")
		c.awaitJob(t, job, "JobState=COMPLETED")
		c.awaitNone(t, "/")
	})
	c.recoversFromPowerCuts(t)
	t.Run("a refused credential is named", func(t *testing.T) {
		vault.Write(t, "cloud/key", map[string]any{"LAB_KEY": "another"})
		job := c.submit(t, "--wrap true")
		eventually(t, c.admin, time.Minute, "hpcagent status", "401: no such key")
		run(t, c.head, "scancel "+job)
	})
	t.Run("a head's identity is for root alone", func(t *testing.T) {
		c.settings = inVault + "autoscaler: {credentials: instance},"
		c.write(t, "name: compute, max: 5")
		run(t, c.admin, upWithFile)
		assert.Contains(t, run(t, c.head, "nft list table inet hpcagent_identity"), "meta skuid != 0 reject")
	})
}

// Each fault has a pool of its own, as most of their time is waiting.
func TestScalingMeetsACloudsFaults(t *testing.T) {
	t.Parallel()
	c := newElasticCluster(t, "name: quota, max: 2", "name: broken, max: 1", "name: spot, max: 1, spot: true", "name: lost, max: 1", "name: slow, max: 2")
	var faults sync.WaitGroup
	defer faults.Wait()
	beside := func(name string, test func(*testing.T)) { faults.Go(func() { t.Run(name, test) }) }

	beside("a quota of one holds a job for two, and no machine", func(t *testing.T) {
		var granted atomic.Bool
		c.faults.Store("quota", cloudFault(func() (string, error) {
			if granted.Swap(true) {
				return "", errors.New("403: Quota exceeded for instances")
			}
			return "", nil
		}))
		job := c.submit(t, "-p quota -N2 --wrap true")
		eventually(t, c.head, time.Minute, "sleep 1; sinfo -p quota -ho %E", "over the cloud's quota")
		eventually(t, c.head, time.Minute, "sleep 1; squeue -hO admin_comment:200 -j "+job, "over the cloud's quota")
		assert.Regexp(t, "Pool quota: next try at .*over the cloud's quota", run(t, c.admin, "hpcagent status || true"))
		c.awaitNone(t, "/quota")
		assert.LessOrEqual(t, c.askedOf("quota").Load(), int32(2+2), "the proof's, and one try")
		c.faults.Delete("quota")
		c.awaitJob(t, job, "JobState=COMPLETED")
	})
	beside("machines that do not start pause their pool", func(t *testing.T) {
		c.faults.Store("broken", cloudFault(func() (string, error) {
			return "systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl poweroff -f; exit", nil
		}))
		job := c.submit(t, "-p broken --wrap true")
		c.awaitJob(t, job, "paused: broken-001: its machine has stopped")
		assert.Contains(t, run(t, c.admin, "hpcagent status || true"), "run 'hpcagent autoscale resume broken'")
		c.awaitNone(t, "/broken")
		assert.Equal(t, int32(1+3), c.askedOf("broken").Load())
		c.faults.Delete("broken")
		run(t, c.admin, "hpcagent autoscale resume broken")
		c.awaitJob(t, job, "JobState=COMPLETED")
	})
	beside("a spot notice requeues the job", func(t *testing.T) {
		job := c.submit(t, "-p spot --wrap 'sleep 999'")
		c.awaitJob(t, job, "JobState=RUNNING")
		node := c.cloud.Machine(c.cloud.Tagged("/spot")[0])
		run(t, node, "mkdir /run/mock; echo terminate >/run/mock/notice; systemd-run python3 -m http.server -b 127.0.0.1 -d /run/mock 8169")
		eventually(t, c.head, 20*time.Second, "scontrol -o show job "+job, "Restarts=1")
		c.awaitJob(t, job, "JobState=RUNNING")
		assert.NotSame(t, node, c.cloud.Machine(node.Address))
		run(t, c.head, "scancel "+job)
	})
	beside("a lost machine is replaced, and a lost agent kills no job", func(t *testing.T) {
		job := c.submit(t, "-p lost --wrap 'sleep 999'")
		c.awaitJob(t, job, "JobState=RUNNING")
		node := c.cloud.Machine(c.cloud.Tagged("/lost")[0])
		run(t, node, "systemctl stop hpcagent-agent; sleep 50")
		assert.Regexp(t, "JobState=RUNNING.*Restarts=0", run(t, c.head, "scontrol -o show job "+job))
		node.PowerOff()
		eventually(t, c.head, time.Minute, "sleep 1; scontrol -o show job "+job, "Restarts=1")
		c.awaitJob(t, job, "JobState=RUNNING")
		require.NoError(t, c.cloud.Delete(t.Context(), node.Address))
		eventually(t, c.head, 90*time.Second, "sleep 1; scontrol -o show job "+job, "Restarts=2")
		c.awaitJob(t, job, "JobState=RUNNING")
		run(t, c.head, "scancel "+job)
	})
	beside("a slow machine holds up no other", func(t *testing.T) {
		var first atomic.Bool
		release := make(chan struct{})
		c.faults.Store("slow", cloudFault(func() (string, error) {
			if !first.Swap(true) {
				<-release
			}
			return "", nil
		}))
		job := c.submit(t, "-p slow --array 1-2 --exclusive --wrap true")
		c.awaitJob(t, job, "JobState=COMPLETED")
		c.awaitNone(t, "/slow")
		close(release)
		eventually(t, c.head, time.Minute, "sleep 1; squeue -hp slow | wc -l", "0")
	})
	faults.Wait()

	t.Run("a delete that fails is tried again, and an orphan is swept", func(t *testing.T) {
		c.awaitNone(t, "/")
		name := run(t, c.admin, `echo demo-$(sed -n 's/^  "id": "\(.*\)",/\1/p' `+clusterFolder+"state.json)")
		require.NoError(t, c.cloud.CreateTagged(t.Context(), "192.168.100.200", name+"/lost-007", ""))
		c.cloud.FailDeletes = 1
		run(t, c.head, "systemctl restart hpcagent-autoscale; srun -Q -p slow -D /tmp true")
		c.awaitNone(t, "/")
	})
}
