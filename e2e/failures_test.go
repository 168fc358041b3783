//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	hosts := boot(t, newLab(t), lab.Container, lab.Debian13, 4)
	head, member, newcomer, otherHead := hosts[0], hosts[1], hosts[2], hosts[3]

	for script, want := range map[string]string{
		initScript("pools: [{name: 'a b', cuont: 2}]"):                      `did you mean "count"?`,
		initScript("network: {cidr: 10.1.0.0/24}"):                          "no interface is up with an address in 10.1.0.0/24",
		"echo '{version: 1, provider: {type: none}}' | hpcagent init -f -":  "set 'storage.home: none'",
		"echo '{version: 1, provider: {type: local}}' | hpcagent init -f -": "run 'hpcagent up -f FILE'",
		"hpcagent token": "not a head",
	} {
		assert.Contains(t, fails(t, head, script), want)
		run(t, head, "test ! -e /var/lib/hpcagent")
	}

	run(t, head, initScript("pools: [{name: compute}, {name: huge, cpus: 4096}]"))
	spent := joinScript(t, head, "--pool compute")
	run(t, member, spent)
	assert.Equal(t, "compute-001 is ready.", run(t, member, spent), "the same machine may repeat its join")

	run(t, otherHead, initScript(""))
	ofOtherHead := joinScript(t, otherHead, "")
	assert.Contains(t, fails(t, member, ofOtherHead), "this machine is compute-001 in another cluster")
	assert.NotEqual(t, run(t, head, mungeFingerprint), run(t, otherHead, mungeFingerprint))
	run(t, otherHead, "systemctl stop hpcagent-agent; systemctl stop hpcagent-headd; rm -r /var/lib/hpcagent; "+initScript(""))

	for script, want := range map[string]string{
		spent:       "token already spent: compute-001",
		ofOtherHead: "wrong head",
		joinScript(t, head, "--pool compute --ttl 1ns"):     "token expired",
		joinScript(t, head, "--pool huge"):                  "needs 4096 CPUs on each node, but this machine has",
		"hpcagent join hunter2":                             "that is not a token",
		"hpcagent join " + spent[len("echo "):len(spent)/2]: "damaged or cut short",
	} {
		assert.Contains(t, fails(t, newcomer, script), want)
		assert.Equal(t, newcomer.Name, run(t, newcomer, "hostname; test ! -e /etc/systemd/system/hpcagent-agent.service"))
	}
	assert.Contains(t, fails(t, head, "hpcagent token"), "there are: compute, huge")
	assert.Contains(t, fails(t, head, initScript("name: other")), "name cannot change")
	assert.Contains(t, fails(t, head, initScript("pools: [{name: huge}]")), "pool compute must keep room for its 1 nodes")

	run(t, newcomer, joinScript(t, head, "--pool compute"))
	assert.Contains(t, run(t, head, "hpcagent verify"), "2 of 2 nodes")
}

func TestFailuresNameNodeStepAndCause(t *testing.T) {
	t.Parallel()
	hosts := newLab(t)
	head := boot(t, hosts, lab.Container, lab.Debian13, 1)[0]
	run(t, head, initScript(""))
	newNode := func(t *testing.T, image *lab.Image) *lab.Host {
		t.Helper()
		return boot(t, hosts, lab.Container, image, 1)[0]
	}

	t.Run("a daemon that will not start", func(t *testing.T) {
		node, join := newNode(t, lab.Debian13), joinScript(t, head, "")
		run(t, node, "chmod 777 /var/log/munge")
		const cause = `munge: munge.service does not run: .*munged: Error: Logfile is insecure`
		assert.Regexp(t, "compute-001: "+cause, fails(t, node, join))
		eventually(t, head, time.Minute, "hpcagent status", "failed")
		assert.Regexp(t, `compute-001 .* failed +`+cause, fails(t, head, "hpcagent status"))
		assert.Regexp(t, "compute-001: "+cause, fails(t, head, "hpcagent verify"))
		assert.Contains(t, fails(t, node, "systemctl is-active slurmd"), "inactive", "it takes no jobs")

		run(t, node, "chmod 700 /var/log/munge; "+join)
		eventually(t, head, time.Minute, "hpcagent status --json", allReady)
	})
	t.Run("an interface that comes late", func(t *testing.T) {
		node := newNode(t, lab.Debian13)
		run(t, node, "ip address flush eth0; ip address add 203.0.113.7/24 dev eth0")
		run(t, node, "systemd-run --unit=joining sh -c '"+joinScript(t, head, "")+"'")
		eventually(t, node, time.Minute, "journalctl -u joining", "no interface is up with an address in "+lab.Network)
		run(t, node, "ip address add "+node.Address+"/24 dev eth0")
		eventually(t, node, time.Minute, "journalctl -u joining", "compute-002 is ready")
		assert.Equal(t, node.Address, nodesOf(t, head)["compute-002"].Address)
	})
	t.Run("two default routes", func(t *testing.T) {
		node := newNode(t, lab.Debian13)
		run(t, node, `ip link add eth1 up type veth peer name loose; ip link set loose up; ip address add 203.0.113.7/24 dev eth1
			ip route add default via 192.168.100.1; ip route append default via 203.0.113.1; `+joinScript(t, head, ""))
		assert.Contains(t, run(t, node, "hpcagent status"), "eth0 and eth1 have equal default routes")
	})
	t.Run("an MTU above the path's", func(t *testing.T) {
		node := newNode(t, lab.Debian13)
		run(t, node, "ip link set eth0 mtu 9000")
		require.NoError(t, node.LimitPath(t.Context(), 1500))
		assert.Contains(t, fails(t, node, joinScript(t, head, "")), "network: eth0 has an MTU of 9000")
	})
	t.Run("another release of Slurm", func(t *testing.T) {
		assert.Contains(t, fails(t, newNode(t, lab.Debian12), joinScript(t, head, "")), "this machine has Slurm 22.05 but the head has 24.11")
	})
	t.Run("a user with another id", func(t *testing.T) {
		assert.Contains(t, fails(t, newNode(t, lab.Debian13), "useradd -u 1234 hpcuser; "+joinScript(t, head, "")),
			"users: user hpcuser has the id 1234 here but 20001 in the cluster")
	})
	t.Run("a machine that is off", func(t *testing.T) {
		hosts.Hosts[1].PowerOff()
		eventually(t, head, 2*time.Minute, "hpcagent status | grep compute-001", "offline")
	})
}
