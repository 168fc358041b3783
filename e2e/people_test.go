//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
	"hpcagent/proto/login"
	"hpcagent/proto/trust"
)

func newKey() login.Key { return login.NewKey(trust.NewKey()) }

func TestUsersWorkFromLoginNodes(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		network := newLab(t)
		hosts := boot(t, network, lab.Container, image, 3)
		head, node, door := hosts[0], hosts[1], hosts[2]
		offerPackages(t, network, image)
		admin, leaver, similar := newKey(), newKey(), newKey()
		const pools = "pools: [{count: 1}, {role: login, count: 2}]\ngroups: [{name: physics}, {name: admins, sudo: true}]\n"
		people := fmt.Sprintf("users:\n- {name: hpcuser}\n- {name: boss, groups: [admins], keys: [%s]}\n- {name: axb, keys: [%s]}\n", admin.Public(), similar.Public())
		withLeaver := people + fmt.Sprintf("- {name: a.b, groups: [physics], keys: [%s]}\n", leaver.Public())
		asLeaver := func(t *testing.T, on *lab.Host, script string) (string, error) {
			t.Helper()
			run(t, on, "systemctl reset-failed ssh; systemctl restart ssh")
			return logIn(t, network, on.Address, "a.b", leaver.Private, script)
		}

		run(t, head, initScript(""))
		run(t, node, joinScript(t, head, ""))
		run(t, head, applyScript(pools+withLeaver))
		run(t, door, joinScript(t, head, "--pool login"))
		assert.Contains(t, run(t, head, "hpcagent verify"), "on 1 of 1 nodes of pool compute")

		t.Run("a user submits from a login node, which takes no jobs", func(t *testing.T) {
			output, err := asLeaver(t, door, "id; echo mine >file; pgrep slurmd; sinfo -hN -o %N; srun id 2>/dev/null; sudo -n true 2>&1")
			require.Error(t, err)
			const id = "uid=20004(a.b) gid=20004(a.b) groups=20004(a.b),20005(physics)\n"
			assert.Equal(t, id+"compute-001\n"+id+"sudo: a password is required", output)
			assertRefused(t, network, door, "a.b", similar.Private)
			assert.Equal(t, "1", run(t, node, "journalctl -u hpcagent-agent | grep -c installing"), "what is installed is seen to be")
			assert.Contains(t, fails(t, head, "hpcagent node drain login-001"), "only a node that runs")
		})
		t.Run("a node lets a user in only with a job there", func(t *testing.T) {
			_, err := asLeaver(t, node, "true")
			require.Error(t, err)
			output, err := logIn(t, network, node.Address, "boss", admin.Private, "sudo whoami")
			require.NoError(t, err)
			assert.Equal(t, "root", output)

			job := run(t, door, as("a.b", "sbatch --parsable --wrap 'sleep 600'"))
			eventually(t, node, time.Minute, "pgrep -u a.b -l", "sleep")
			assertLogsIn(t, network, node.Address, "a.b", leaver.Private)
			assertRefused(t, network, node, "axb", similar.Private)
			run(t, head, "scancel "+job)
			eventually(t, head, time.Minute, "echo jobs: $(squeue -h).", "jobs: .")
			_, err = asLeaver(t, node, "true")
			assert.Error(t, err)
		})
		t.Run("the head can leave logins to them, and the password still rotates", func(t *testing.T) {
			assertLogsIn(t, network, head.Address, "a.b", leaver.Private)
			run(t, head, applyScript(pools+"head: {user_logins: false}\n"+withLeaver)+"; hpcagent rotate password; hpcagent rotate munge")
			_, err := asLeaver(t, head, "true")
			require.ErrorContains(t, err, "open failed")
			assertLogsIn(t, network, head.Address, "boss", admin.Private)
			assertLogsIn(t, network, door.Address, "hpcuser", fieldOf(t, run(t, head, "cat /var/lib/hpcagent/head/credentials/consumer.json"), "password"))
		})
		t.Run("a removed user is put out, and keeps their files and their id", func(t *testing.T) {
			ended := make(chan error, 1)
			go func() { _, err := logIn(t, network, door.Address, "a.b", leaver.Private, "sleep 60"); ended <- err }()
			eventually(t, door, time.Minute, "pgrep -u a.b -l", "sleep")
			run(t, head, applyScript(pools+people+"- {name: newcomer}"))
			require.Error(t, <-ended)
			assertRefused(t, network, door, "a.b", leaver.Private)
			assert.Equal(t, "20004\n20007\nphysics:x:20005:", run(t, door, "stat -c %u /home/a.b/file; id -u newcomer; getent group physics; pwck -rq; grpck -r"))
			assert.Regexp(t, `added the users newcomer\n.*removed the users a.b`, run(t, head, "hpcagent audit"))
			assert.Contains(t, fails(t, head, applyScript(pools+people+"- {name: other, id: 20004}")), "the id 20004 belongs to a.b")
		})
		t.Run("a new login node has the old one's host key", func(t *testing.T) {
			scan := "ssh-keyscan " + door.Address + " 2>/dev/null | grep -v '^#'"
			before := run(t, head, scan)
			assert.Contains(t, before, nodesOf(t, head)["login-001"].SSHHostKey)
			token := run(t, head, "hpcagent node replace login-001 --yes --gone")
			require.NoError(t, door.Rewind(t.Context()))
			require.NoError(t, door.Push(t.Context(), binary, "/usr/local/bin/hpcagent"))
			run(t, door, "hpcagent join "+token)
			eventually(t, head, time.Minute, scan, before)
		})
		t.Run("without login nodes, all is as before", func(t *testing.T) {
			run(t, head, applyScript(withLeaver+"groups: [{name: physics}, {name: admins}]"))
			assertLogsIn(t, network, node.Address, "a.b", leaver.Private)
			assert.Equal(t, "20004", run(t, node, "id -u a.b; ! grep hpcagent /etc/pam.d/sshd /etc/sudoers.d/hpcagent-users"))
		})
	})
}
