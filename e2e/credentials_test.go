//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
	"hpcagent/headd/credentials/vaulttest"
)

func TestAHeadWithoutVaultKeepsItsCredentialsInFiles(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		hosts := newLab(t)
		head := boot(t, hosts, lab.Container, image, 1)[0]
		run(t, head, `cd /etc/ssh/sshd_config.d
			printf 'PasswordAuthentication no\nMatch User hpcuser\n PasswordAuthentication no\n' >50-cloud-init.conf
			printf 'Match User hpcadmin\n PasswordAuthentication yes\n' >60-site.conf; systemctl reload ssh`)
		const folder = "/var/lib/hpcagent/head/credentials/"
		assert.Contains(t, run(t, head, initScript("")), "The password of hpcuser is in "+folder+"consumer.json")
		eventually(t, head, time.Minute, "hpcagent status --json", allReady)
		password := func() string { return fieldOf(t, run(t, head, "cat "+folder+"consumer.json"), "password") }
		first := password()
		assertLogsIn(t, hosts, head.Address, "hpcuser", first)
		assertLogsIn(t, hosts, head.Address, "hpcadmin", fieldOf(t, run(t, head, "cat "+folder+"management.json"), "private_key"))
		assert.Contains(t, run(t, head, "sshd -T -C user=hpcadmin,host=a,addr=192.168.100.1"), "passwordauthentication no")
		assert.Equal(t, "700 600", run(t, head, "echo $(stat -c %a "+folder+" "+folder+"consumer.json)"))

		run(t, head, "chage -d 0 -E 1 -M 1 hpcuser; hpcagent rotate password")
		assertLogsIn(t, hosts, head.Address, "hpcuser", password())
		assertRefused(t, hosts, head, "hpcuser", first)
		run(t, head, "echo 'sleep 600' >~hpcuser/.bashrc; timeout 60 hpcagent rotate password")
		assert.Regexp(t, `root on the head +set the password of hpcuser$`, run(t, head, "hpcagent audit"))
	})
}

func TestAHeadFollowsVault(t *testing.T) {
	t.Parallel()
	const consumer, management = "hpcagent/hpc", "management/hpcagent/hpc"
	hosts := newLab(t)
	head := boot(t, hosts, lab.Container, lab.Debian13, 1)[0]
	vault := vaulttest.Start(t, hosts)
	authority, err := os.ReadFile(vault.CAFile)
	require.NoError(t, err)
	run(t, head, "echo "+shellescape.Quote(string(authority))+" >/root/ca.pem")
	login := "export " + strings.Join(vaultEnvironment(t, vault, "HPCAGENT_HEAD_VAULT_"), " ") + " VAULT_CACERT=/root/ca.pem; "
	init := initScript(fmt.Sprintf("vault: {address: %q}", vault.Address))

	assert.Contains(t, fails(t, head, init), "set HPCAGENT_HEAD_VAULT_TOKEN")
	vault.Write(t, consumer, map[string]any{"password": "someone else's"})
	assert.Contains(t, fails(t, head, login+init), "already holds a secret")
	require.NoError(t, vault.Root.KVv2("secret").DeleteMetadata(t.Context(), consumer))
	run(t, head, login+init)
	began := time.Now()
	eventually(t, head, time.Minute, "hpcagent status --json", allReady)
	password := func() string { return vault.Read(t, consumer)["password"] }
	assertLogsIn(t, hosts, head.Address, "hpcuser", password())

	t.Run("rotations at once", func(t *testing.T) {
		run(t, head, "for kind in password password ssh-key ssh-key; do hpcagent rotate $kind & pids+=($!); done; for pid in ${pids[@]}; do wait $pid; done")
		assertLogsIn(t, hosts, head.Address, "hpcuser", password())
		assertLogsIn(t, hosts, head.Address, "hpcadmin", vault.Read(t, management)["private_key"])
		assert.Equal(t, "1", run(t, head, "wc -l <~hpcadmin/.ssh/authorized_keys"))
	})
	t.Run("a head daemon that is killed midway finishes afterwards", func(t *testing.T) {
		for _, delay := range []string{"0.03", "0.1", "0.2"} {
			run(t, head, "hpcagent rotate password & sleep "+delay+"; systemctl kill -s KILL hpcagent-headd; wait")
			require.NoError(t, lab.Eventually(t.Context(), time.Minute, func() error {
				if _, pending := vault.Read(t, consumer)["pending_password"]; pending {
					return fmt.Errorf("still pending after a kill at %s s", delay)
				}
				return nil
			}))
			assertLogsIn(t, hosts, head.Address, "hpcuser", password())
			eventually(t, head, time.Minute, "hpcagent status --json", allReady)
		}
	})
	t.Run("a sealed Vault changes nothing", func(t *testing.T) {
		before, unseal := password(), vault.Seal(t)
		assert.Contains(t, fails(t, head, "hpcagent rotate password"), "Vault is sealed")
		eventually(t, head, time.Minute, "hpcagent status", "Vault is sealed")
		run(t, head, "hpcagent status")
		assertLogsIn(t, hosts, head.Address, "hpcuser", before)
		unseal()
	})
	t.Run("what someone else writes is applied, also after the login's longest life", func(t *testing.T) {
		const theirs = `their own: $(id) 'pass"`
		time.Sleep(time.Until(began.Add(16 * time.Second)))
		before := password()
		vault.Write(t, consumer, map[string]any{"password": theirs})
		eventually(t, head, time.Minute, "hpcagent audit | tail -n 1 | tr -s ' '", "vault set the password of hpcuser")
		eventually(t, head, time.Minute, "hpcagent status --json", allReady)
		assertLogsIn(t, hosts, head.Address, "hpcuser", theirs)
		assertRefused(t, hosts, head, "hpcuser", before)
		assert.NotContains(t, run(t, head, "journalctl -o cat; hpcagent audit --json"), before)
	})
}
