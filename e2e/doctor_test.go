//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hpcagent/e2e/lab"
)

func TestTheDoctorAndTheLogs(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		hosts := boot(t, newLab(t), lab.Container, image, 4)
		head, first, second, third := hosts[0], hosts[1], hosts[2], hosts[3]
		form(t, hosts, "")
		// On cores that are all busy, the latency itself may be a finding.
		eventually(t, head, 2*time.Minute, "hpcagent doctor 2>&1 | grep -E 'MPI latency between|the latency is' && echo measured", "measured")
		assert.Contains(t, run(t, head, "hpcagent logs compute-002"), "compute-002 slurmd[")
		assert.Len(t, strings.Split(run(t, head, "hpcagent logs head -n 3"), "\n"), 3)
		assert.Contains(t, fails(t, head, "hpcagent logs compute-009"), "there is no machine")

		readDashboard(t, head)

		const narrowLink = "hpcagent agent pause; ip link set $(ip -o route | awk '{print $3; exit}') mtu 1400"
		run(t, first, narrowLink+"; sed -i 's/^hpcuser:x:20001/hpcuser:x:999/' /etc/passwd; sed -i 's/.* head$/10.9.9.9 head/' /etc/hosts")
		run(t, second, narrowLink+"; head -c 64 /dev/urandom >/etc/munge/munge.key; systemctl restart munge")
		run(t, third, "systemctl stop hpcagent-agent")
		run(t, head, "hpcagent node drain compute-003 --reason fan")
		findings := fails(t, head, "hpcagent doctor")
		t.Log(findings)
		for _, finding := range []string{
			"mtu on compute-[001-002]: the MTU is 1400, and the head's 1500\n  Give all machines",
			"ids on compute-001: these users are missing or have another id: hpcuser", `names on compute-001: head resolves to "10.9.9.9"`,
			"munge on compute-002: the head's credential is not accepted", "agents on compute-003", "slurm on compute-003: drained: fan",
		} {
			assert.Contains(t, findings, finding)
		}
		assert.Contains(t, fails(t, head, "hpcagent logs compute-003"), "has not been connected since")

		bundle := run(t, head, "cd /tmp; hpcagent doctor --bundle b.tgz >/dev/null; tar -tzf b.tgz; tar -xzOf b.tgz")
		assert.Contains(t, bundle, "logs/compute-002.log")
		assert.Contains(t, bundle, "joined from "+first.Address)
		password := fieldOf(t, run(t, head, "cat /var/lib/hpcagent/head/credentials/consumer.json"), "password")
		for _, secret := range []string{password, run(t, head, "base64 -w0 /etc/munge/munge.key"), "MUNGE:", "PRIVATE KEY", "$2a$"} {
			assert.NotContains(t, bundle, secret)
		}
		assert.Contains(t, fails(t, head, "cd /tmp; hpcagent doctor --bundle b.tgz"), "file exists")
	})
}

// The page itself is tested in a browser, against a fake head daemon. This is what it gets from a real one.
func readDashboard(t *testing.T, head *lab.Host) {
	t.Helper()
	run(t, head, asUser(`cd /tmp; sbatch -H -J "$(printf 'zoë|<b>\nx%070d' 0)" --wrap true; sbatch -w compute-003 -J second --wrap 'sleep 999'`))
	run(t, head, "setsid -f hpcagent dashboard --no-open >/tmp/url 2>/dev/null </dev/null")
	const read = `curl -sf --noproxy '*' $(cat /tmp/url)data/`
	eventually(t, head, time.Minute, read+"status", `"name":"compute-003","state":"ready"`)
	eventually(t, head, time.Minute, read+"queue", "RUNNING")
	assert.Regexp(t, `"name": ?"second".*"place": ?"compute-003".*"name": ?"zoë\|<b>(\\n|.)x0+".*"pending": ?1`, run(t, head, read+"queue"))
	assert.Regexp(t, `"name": ?"slurm".*"passed": ?"20`, run(t, head, read+"timeline/compute-001"))
	eventually(t, head, time.Minute, read+"events", "EVENT_KIND_JOIN")
	run(t, head, "scancel -u hpcuser")
}
