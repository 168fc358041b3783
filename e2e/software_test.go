//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hpcagent/e2e/lab"
)

func TestNodesGetTheSitesSoftwareWhileJobsRun(t *testing.T) {
	t.Parallel()
	r := newRunning(t, lab.Debian13, "")
	offerPackages(t, r.Lab, lab.Debian13)
	const onSpare = "scripts: [{name: site, only: {roles: [compute]}, timeout: 3s, run: %q}]"
	script := func(text string) string { return fmt.Sprintf(onSpare, "[ $HPC_NAME = compute-003 ] || exit 0\n"+text) }

	r.step(t, "packages", func(t *testing.T) {
		assert.Regexp(t, `head: extra-packages: .*Unable to locate package hel.o`, fails(t, r.head, applyScript("head: {packages: [hel.o]}")))
		run(t, r.head, applyScript("head: {packages: [hello]}\nscripts: [{name: greet, only: {roles: [head]}, run: 'hello >/root/greeting'}]"))
		assert.Equal(t, "Hello, world!", run(t, r.head, "cat /root/greeting"))
		fails(t, r.first, "command -v hello")
	})
	r.step(t, "a script runs once for each version, and its text stays text", func(t *testing.T) {
		first := script(`echo '$(x) "%s" {{.}}' $HPC_POOL >>/root/runs`)
		run(t, r.head, applyScript(first)+"; "+applyScript(first+"\nusers: [{name: hpcuser}, {name: more}]"))
		run(t, r.spare, "systemctl restart hpcagent-agent")
		run(t, r.head, applyScript(script("echo second >>/root/runs")))
		assert.Equal(t, "$(x) \"%s\" {{.}} compute\nsecond", run(t, r.spare, "cat /root/runs"))
	})
	r.step(t, "one that fails keeps its node out, and shows its last lines", func(t *testing.T) {
		assert.Contains(t, fails(t, r.head, applyScript(script("echo tried >>/root/tries; echo no licence; false; echo unreached"))),
			"compute-003: scripts: site: exit status 1: no licence (all in /var/log/hpcagent/site.log)")
		eventually(t, r.head, time.Minute, drains, "compute-003 hpcagent: scripts: site")
		assert.Equal(t, "tried", run(t, r.spare, "sleep 3; cat /root/tries"))
		assert.Contains(t, run(t, r.head, applyScript(script("sleep 600 | cat"))+"; hpcagent status || true"), "timed out after 3s")
		fails(t, r.spare, "pgrep -x sleep")
		run(t, r.head, applyScript(""))
		assert.Equal(t, "compute-003", run(t, r.head, spareWorks))
	})
	r.step(t, "a mount comes, is repaired, and goes once nothing uses it", func(t *testing.T) {
		const options = "findmnt -no OPTIONS /mnt/fast || echo none"
		run(t, r.head, applyScript("storage: {home: none, mounts: [{path: /mnt/fast, type: tmpfs, source: fast, options: size=8m, only: {pools: [compute]}}]}"))
		assert.Regexp(t, `nosuid,nodev.*size=8192k`, run(t, r.spare, options))
		assert.Equal(t, "none", run(t, r.head, options))
		run(t, r.spare, "umount /mnt/fast")
		eventually(t, r.head, time.Minute, "hpcagent status", "mounted /mnt/fast again")
		run(t, r.spare, "systemd-run --unit=holder --working-directory=/mnt/fast sleep 600")
		assert.Contains(t, run(t, r.head, applyScript("")+"; hpcagent status"), "Note on compute-003: mounts: in use")
		assert.Equal(t, "none", run(t, r.first, options))
		run(t, r.spare, "systemctl stop holder")
		eventually(t, r.spare, time.Minute, options, "none")
	})
	r.stepAcross(t, 1, "each job has a scratch folder of its own, which goes with it", func(t *testing.T) {
		run(t, r.spare, "mkdir -p /scratch/job-999999 /scratch/kept")
		run(t, r.head, applyScript("storage: {home: none, scratch: /scratch}"))
		assert.Regexp(t, `^hpcuser 700 /scratch/job-\d+$`, run(t, r.head, asUser(`srun -Q -w compute-003 sh -c 'ln -s /scratch/kept $SCRATCH/; stat -c "%U %a %n" $TMPDIR'`)))
		eventually(t, r.spare, time.Minute, "echo left: $(ls /scratch).", "left: kept.")
	})
	t.Run("the scheduler goes after its jobs, and comes back", func(t *testing.T) {
		assert.NoError(t, r.load.Stop(t.Context()))
		run(t, r.head, applyScript("scheduler: none"))
		eventually(t, r.spare, time.Minute, "systemctl is-active slurmd", "inactive")
		assert.Contains(t, run(t, r.head, applyScript("")+"; hpcagent verify"), "on 3 of 3 nodes")
	})
}
