//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// ownModuleFile is a cluster file for the lab's cloud.
type ownModuleFile struct {
	module, api, moduleSettings string
	count                       int
	allowed, home, more         string
	morePools                   string
}

func (f ownModuleFile) String() string {
	return fmt.Sprintf(`version: 1
name: demo
provider: {type: terraform, module: %q, head_firewall: true, settings: {api: %q, %s}}
network: {allowed_ips: [%s]}
pools: [{count: %d, cpus: 1}%s]
storage: {home: %s}
%s`, f.module, f.api, f.moduleSettings, f.allowed, f.count, f.morePools, f.home, f.more)
}

func newCloud(t *testing.T, kind lab.Kind) (*lab.Lab, *lab.Cloud) {
	t.Helper()
	hosts := newLab(t)
	cloud, err := hosts.Cloud(t.Context(), kind, lab.Debian13)
	require.NoError(t, err)
	return hosts, cloud
}

// comeFrom makes the admin reach the head from an address outside the cluster's network.
func comeFrom(address string) string {
	return fmt.Sprintf("ip address replace %s/32 dev switch; ip route replace %s dev switch src %[1]s", address, headAddress)
}

const upWithFile = "hpcagent up -f demo.yaml --yes 2>&1"

func TestAClusterFromTheUsersOwnModule(t *testing.T) {
	t.Parallel()
	hosts, cloud := newCloud(t, lab.Container)
	first := newLaptop(t, hosts, "HPCAGENT_TERRAFORM=terraform")
	file := ownModuleFile{module: absolute(t, "testdata/lab-cloud"), api: cloud.URL, count: 2, allowed: "203.0.113.7", home: "none"}
	up := func(t *testing.T, on *laptop) string {
		t.Helper()
		on.write(t, "demo.yaml", file.String())
		return run(t, on, upWithFile)
	}
	first.write(t, "demo.yaml", file.String())
	run(t, first, comeFrom("203.0.113.7"))

	assert.Regexp(t, `make +compute-002 +192.168.100.61\n +make +data disk`, run(t, first, "hpcagent up -f demo.yaml --dry-run; test ! -e "+clusterFolder))
	assert.Contains(t, fails(t, first, "hpcagent up -f demo.yaml"), "which bills; add --yes")
	assert.Empty(t, cloud.Events())
	run(t, first, `hpcagent up -f demo.yaml --yes >up.log 2>&1 &
		until grep -q 'made data disk' up.log; do kill -0 $! || { cat up.log; exit 1; }; sleep 0.05; done; kill -KILL $!`)
	output := run(t, first, "hpcagent up --yes 2>&1")
	t.Log(output)
	require.Contains(t, output, "Verified: hpcuser ran 2 MPI ranks on 2 of 2 nodes")
	assert.Equal(t, []string{"create " + headAddress, "create " + firstNode, "create " + secondNode}, cloud.Events(), "a killed 'up' loses no machine")
	head := cloud.Machine(headAddress)

	t.Run("logs and the doctor work from the admin's machine", func(t *testing.T) {
		assert.Contains(t, run(t, first, "hpcagent logs compute-001"), "compute-001 slurmd[")
		assert.Contains(t, run(t, first, "hpcagent doctor --bundle - | tar -xzO"), "Examined 3 of 3 machines")
		assert.Contains(t, run(t, first, `hpcagent dashboard --no-open >url & trap "kill $!" EXIT
			timeout 60 sh -c 'until [ -s url ]; do sleep 0.1; done'; curl -sf --noproxy '*' $(cat url)data/timeline/head`), "agentStarted")
	})
	t.Run("the consumer is an ordinary user", func(t *testing.T) {
		output, err := logIn(t, hosts, headAddress, "hpcuser", first.secret(t, "consumer", "password"),
			"id -Gn; sudo -n true; cat /etc/munge/munge.key /var/lib/hpcagent/head/provision.json; hpcagent rotate password; ls /run/hpcagent-headd")
		require.Error(t, err)
		assert.Regexp(t, `(?s)^hpcuser\n.*password is required.*denied.*denied.*needs root.*denied`, output)
	})
	t.Run("only SSH is reachable from outside", func(t *testing.T) {
		assert.Equal(t, "22", run(t, first, "for port in 22 6817 7443 7480; do timeout 0.5 bash -c \": </dev/tcp/"+headAddress+"/$port\" && echo $port; done; true"))
	})
	var retired []string
	t.Run("a rotation touches no machine", func(t *testing.T) {
		retired = []string{first.secret(t, "consumer", "password"), first.secret(t, "management", "private_key")}
		run(t, first, "hpcagent rotate password; hpcagent rotate ssh-key")
		assertLogsIn(t, hosts, headAddress, "hpcuser", first.secret(t, "consumer", "password"))
		assertLogsIn(t, hosts, firstNode, "hpcadmin", first.secret(t, "management", "private_key"))
		assertRefused(t, hosts, head, "hpcuser", retired[0])
		assertRefused(t, hosts, head, "hpcadmin", retired[1])
		assertRefused(t, hosts, cloud.Machine(secondNode), "hpcadmin", retired[1])
		assert.Equal(t, "compute-002", run(t, first, "hpcagent ssh compute-002 -- hostname"))
		assert.Contains(t, fails(t, head, "hpcagent rotate password"), "run this on an admin's machine")
		assert.Contains(t, run(t, first, "hpcagent up --dry-run"), "exists, and will be checked")
		assert.Empty(t, cloud.Events())
	})
	t.Run("the guard refuses a replacement that was not asked for", func(t *testing.T) {
		surprise := file
		surprise.moduleSettings = "generation: {compute-001: 2}"
		first.write(t, "demo.yaml", surprise.String())
		assert.Contains(t, fails(t, first, upWithFile), "does not ask for:\n  replace machine compute-001")
		assert.Empty(t, cloud.Events())
	})
	t.Run("an upload that has stalled holds up no later one", func(t *testing.T) {
		script, err := os.ReadFile("../provision/handover.sh")
		require.NoError(t, err)
		run(t, head, "systemd-run --unit stalled sh -c 'sleep 3600 | sh -c \"$0\"' "+quote(strings.ReplaceAll(string(script), "$", "$$")))
		eventually(t, head, time.Minute, "pgrep -a tar", "-xm")
		first.write(t, "demo.yaml", file.String())
		run(t, first, "timeout 2m "+upWithFile)
		run(t, head, "systemctl stop stalled")
	})
	t.Run("one node more or less touches one node, and no job", func(t *testing.T) {
		run(t, head, asUser("cd /tmp; sbatch -w compute-001 --wrap 'sleep 3600'"))
		file.count = 3
		assert.Contains(t, up(t, first), "on 2 of 3 nodes")
		assert.Equal(t, []string{"create " + thirdNode}, cloud.Events())

		job := run(t, head, asUser("cd /tmp; sbatch --parsable -w compute-003 --wrap 'until [ -e /tmp/go ]; do sleep 0.1; done'"))
		eventually(t, head, time.Minute, "squeue -h -j "+job+" -o %T", "RUNNING")
		file.count = 2
		first.write(t, "demo.yaml", file.String())
		run(t, first, "setsid -f "+upWithFile+" >shrink.log 2>&1")
		eventually(t, first, time.Minute, "cat shrink.log", "waiting for these to end: "+job)
		assert.Empty(t, cloud.Events())
		run(t, cloud.Machine(thirdNode), "touch /tmp/go")
		eventually(t, first, 2*time.Minute, "cat shrink.log", "Cluster demo is ready")
		assert.Equal(t, []string{"delete " + thirdNode}, cloud.Events())
		assert.Equal(t, "compute-001 compute-002", run(t, head, "echo $(sinfo -hN -o %N)"))
		assert.Equal(t, "RUNNING compute-001", run(t, head, "squeue -h -o '%T %N'; scancel -u hpcuser"))
	})
	t.Run("a login node takes SSH from its own addresses only", func(t *testing.T) {
		const opens = "timeout 1 bash -c ': </dev/tcp/" + thirdNode + "/22' && echo open || echo closed"
		run(t, first, "ip route replace "+thirdNode+" dev switch src 203.0.113.7")
		file.morePools, file.more = ", {role: login, allowed_ips: [198.51.100.0/24]}", "head: {user_logins: false}\nslurm: {ssh_needs_job: false}"
		assert.Contains(t, up(t, first), "Users reach login-001 at "+thirdNode+":22; its host key is SHA256:")
		assert.Equal(t, "closed\nlogin-001", run(t, first, opens+"; hpcagent ssh -- hostname"))
		file.morePools = ", {role: login}"
		up(t, first)
		assert.Equal(t, "open", run(t, first, opens))
		file.morePools, file.more = "", ""
		up(t, first)
		assert.Equal(t, []string{"create " + thirdNode, "delete " + thirdNode}, cloud.Events())
	})
	t.Run("a second admin runs the cluster until revoked", func(t *testing.T) {
		second := newLaptop(t, hosts)
		connect := regexp.MustCompile(`hpcagent connect \S+ SHA256:\S+`).FindString(output)
		key := run(t, second, "mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/id_ed25519.pub")
		assert.Contains(t, fails(t, second, connect), "list your key under admins")
		assert.Contains(t, fails(t, second, connect+"x"), "host key")
		file.more = fmt.Sprintf("admins: [{name: second, key: %q}]", key)
		up(t, first)
		run(t, second, connect+"; test ! -e "+clusterFolder+"id_ed25519")
		assert.Equal(t, "root", run(t, second, "hpcagent ssh --admin compute-001 -- sudo whoami"))
		file.count = 3
		up(t, second)
		run(t, second, "hpcagent rotate password")
		assert.Equal(t, []string{"create " + thirdNode}, cloud.Events())

		for range 2 {
			assert.Contains(t, fails(t, first, upWithFile), "another admin has changed cluster demo")
		}
		assert.Equal(t, file.String(), run(t, first, "hpcagent connect >/dev/null; cat "+clusterFolder+"cluster.yaml"))
		file.more = "admins: []"
		up(t, first)
		assert.Empty(t, cloud.Events())
		assertLogsIn(t, hosts, headAddress, "hpcuser", second.secret(t, "consumer", "password"))
		assert.Contains(t, fails(t, second, "hpcagent verify"), "still under admins")
		assert.Regexp(t, `(?s)management +added the admin second .*second +applied revision .*second +set the password of hpcuser.*management +revoked the admin second`,
			run(t, first, "hpcagent audit"))
	})
	t.Run("nothing that is left lying around works", func(t *testing.T) {
		folder := filepath.Join(first.home, clusterFolder)
		assertNothingLeaks(t, hosts, cloud, contentOf(t, first.home+"/printed", folder+"/terraform", folder+"/state.json"),
			append(retired, first.secret(t, "consumer", "password"), first.secret(t, "management", "private_key"))...)
	})
	t.Run("a node that the cloud has lost is made anew", func(t *testing.T) {
		require.NoError(t, cloud.Delete(t.Context(), firstNode))
		run(t, first, "terraform -chdir="+clusterFolder+`terraform state rm 'module.cluster.terraform_data.machine["compute-001"]'`)
		assert.Contains(t, up(t, first), "on 3 of 3 nodes")
		assert.Equal(t, []string{"create " + firstNode, "delete " + firstNode}, cloud.Events())
	})
	t.Run("one node is removed, and stays out until it is replaced", func(t *testing.T) {
		assert.Contains(t, run(t, first, "hpcagent node remove compute-002 --yes"), "on 2 of 2 nodes")
		assert.Contains(t, up(t, first), "on 2 of 2 nodes")
		assert.Equal(t, []string{"delete " + secondNode}, cloud.Events())
		assert.Contains(t, run(t, first, "hpcagent node replace compute-002 --yes; hpcagent node replace compute-003 --yes"), "on 3 of 3 nodes")
		assert.Equal(t, []string{"create " + secondNode, "create " + thirdNode, "delete " + thirdNode}, cloud.Events())
	})
	t.Run("what works on the head works from the admin's machine", func(t *testing.T) {
		assert.Contains(t, run(t, first, "hpcagent rotate munge; hpcagent rotate certs; hpcagent upgrade; hpcagent audit"), "4 machines run the new binary")
		onHead := file
		onHead.more += "\nslurm: {settings: {MaxJobCount: 999}}"
		run(t, head, "echo "+quote(onHead.String())+" | hpcagent apply -f -")
		assert.Contains(t, fails(t, first, upWithFile), "another admin has changed")
		file.more = onHead.more
		assert.Contains(t, run(t, first, "hpcagent connect; cat "+clusterFolder+"cluster.yaml"), "MaxJobCount: 999")
		onHead.count++
		assert.Contains(t, fails(t, head, "echo "+quote(onHead.String())+" | hpcagent apply -f -"), "'hpcagent up' does on an admin's machine")
	})
	t.Run("a new image reaches the nodes one at a time", func(t *testing.T) {
		file.more += "\nimage: newer"
		assert.Regexp(t, `(?s)anew compute-001.*made machine compute-001.*anew compute-002.*anew compute-003.*on 3 of 3 nodes`, up(t, first))
		assert.Len(t, cloud.Events(), 6)
	})
	t.Run("a head that is lost with its disk is restored", func(t *testing.T) {
		// The backup has this job as running, and so would a queue that Slurm had not written since the last proof.
		run(t, head, asUser("cd /tmp; setsid -f salloc -J ended -w compute-001 sleep 3600 >/dev/null 2>&1"))
		eventually(t, head, time.Minute, "grep -l ended /var/spool/hpcagent/slurmctld/job_state", "job_state")
		run(t, first, "export HPCAGENT_BACKUP_PASSPHRASE=word; hpcagent backup head.age; hpcagent ssh -- scancel -n ended; hpcagent node replace compute-003 --yes")
		assert.Contains(t, fails(t, first, "HPCAGENT_BACKUP_PASSPHRASE=word hpcagent restore head.age --yes"), "the head still exists")
		require.NoError(t, cloud.Delete(t.Context(), headAddress))
		run(t, first, "curl -fsX DELETE "+cloud.URL+"/data; terraform -chdir="+clusterFolder+
			`terraform state rm 'module.cluster.terraform_data.machine["head"]' module.cluster.terraform_data.data`)
		cloud.Events()
		assert.Contains(t, fails(t, first, upWithFile), "make a blank data disk")
		restored := run(t, first, "HPCAGENT_BACKUP_PASSPHRASE=word hpcagent restore head.age --yes")
		t.Log(restored)
		assert.Contains(t, restored, "on 3 of 3 nodes")
		assert.Equal(t, []string{"create " + headAddress, "create " + thirdNode, "delete " + thirdNode}, cloud.Events())
		head = cloud.Machine(headAddress)
	})
	t.Run("an admin whose address has changed gets back in", func(t *testing.T) {
		run(t, head, asUser("echo kept >file; cd /tmp; sbatch -w compute-002 --wrap 'sleep 3600'"))
		eventually(t, head, time.Minute, "squeue -h -o %T", "RUNNING")
		assert.Contains(t, fails(t, first, comeFrom("203.0.113.8")+"; hpcagent verify"), "is this machine's public address in network.allowed_ips")
		run(t, head, "systemctl stop slurmctld")
		file.allowed = "203.0.113.8"
		assert.Contains(t, up(t, first), "it starts again as a new VM on the same data disk")
		assert.Equal(t, []string{"create " + headAddress, "delete " + headAddress}, cloud.Events())
		assert.Equal(t, "kept\nRUNNING", run(t, first, "hpcagent ssh -- 'cat file; squeue -h -o %T; scancel -u hpcuser'"))
	})
	t.Run("so does one who has missed another admin's change", func(t *testing.T) {
		third := newLaptop(t, hosts)
		connect := regexp.MustCompile(`hpcagent connect \S+ SHA256:\S+`).FindString(run(t, first, "hpcagent connect"))
		run(t, third, connect+" -i "+filepath.Join(first.home, clusterFolder, "id_ed25519"))
		stale := file
		file.count = 2
		up(t, first)
		stale.allowed, file.allowed = "203.0.113.9", "203.0.113.9"
		third.write(t, "demo.yaml", stale.String())
		assert.Contains(t, fails(t, third, comeFrom("203.0.113.9")+"; "+upWithFile), "another admin has changed the cluster")
		run(t, third, "hpcagent connect")
		assert.Contains(t, up(t, third), "on 2 of 2 nodes")
		assert.Equal(t, []string{"create " + headAddress, "delete " + headAddress, "delete " + thirdNode}, cloud.Events())
		assert.Contains(t, fails(t, first, "hpcagent verify"), "get their 'hpcagent connect' line")
		run(t, first, regexp.MustCompile(`hpcagent connect \S+ SHA256:\S+`).FindString(run(t, third, "hpcagent connect"))+" -i "+clusterFolder+"id_ed25519")
	})
	t.Run("down tries again, and keeps the homes and the head's state", func(t *testing.T) {
		cloud.FailDeletes = 2
		assert.Regexp(t, `(?s)Trying again.*homes are kept, and still bill`, run(t, first, "hpcagent down --yes 2>&1"))
		assert.Len(t, cloud.Events(), 3)
		file.count = 1
		assert.Contains(t, up(t, first), "with the homes that were kept")
		assert.Equal(t, "kept", run(t, first, "hpcagent ssh -- cat file"))
		assert.Contains(t, run(t, first, "hpcagent audit"), "revoked the admin second")
		assertLogsIn(t, hosts, headAddress, "hpcuser", first.secret(t, "consumer", "password"))
		cloud.Events()
	})
	run(t, first, "hpcagent down --yes --delete-data; test ! -e "+clusterFolder)
	assert.Equal(t, []string{"delete " + headAddress, "delete " + firstNode, "delete data"}, cloud.Events())
}
