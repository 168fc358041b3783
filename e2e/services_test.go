//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

const (
	install = "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends >/dev/null "
	// Arguments: the base, a name, an id, a public key, and an employeeType.
	person = "dn: uid=%[2]s,ou=people,%[1]s\nobjectClass: inetOrgPerson\nobjectClass: posixAccount\nobjectClass: ldapPublicKey\ncn: %[2]s\nsn: %[2]s\n" +
		"uidNumber: %[3]d\ngidNumber: %[3]d\nhomeDirectory: /elsewhere\nsshPublicKey: %[4]s\nemployeeType: %[5]s\n\n"
	ldapAsRoot = " -Q -Y EXTERNAL -H ldapi:///"
)

func TestAccountingAndTheDirectoryOnTheHead(t *testing.T) {
	t.Parallel()
	onEachRelease(t, func(t *testing.T, image *lab.Image) {
		network := newLab(t)
		hosts := boot(t, network, lab.Container, image, 2)
		head, node, key := hosts[0], hosts[1], newKey()
		offerPackages(t, network, image)
		form(t, hosts, "")
		const lab = "groups: [{name: physics}]\nusers: [{name: hpcuser}, {name: light, groups: [physics]}]\n"
		const services, finished = lab + "accounting: true\nldap: head\n", "sacct -anXP -S 2020-01-01 -o user,jobname,state"

		earlier := run(t, head, asUser("sbatch --parsable -J earlier --wrap 'srun sh -c \"until [ -e /tmp/go ]; do sleep 0.1; done\"'"))
		eventually(t, node, time.Minute, "pgrep -u hpcuser -l", "sleep")
		t.Log(run(t, head, applyScript(services)))

		t.Run("a job from before ends well, and new ones are recorded and charged", func(t *testing.T) {
			run(t, node, "touch /tmp/go")
			eventually(t, head, time.Minute, "squeue -h -t all -o %T -j "+earlier, "COMPLETED")
			run(t, head, as("light", "srun -J charged sleep 1"))
			eventually(t, node, time.Minute, finished, "light|charged|COMPLETED")
			assert.Contains(t, run(t, head, "sacct -anP -o account,jobname"), "physics|charged")
			assert.Regexp(t, `(?s)physics\|light\|1\n.*users\|hpcuser\|1`, run(t, head, "sshare -anP -o account,user,rawshares"))
			assert.Contains(t, run(t, head, "sprio -w"), "100000")
			assert.NotRegexp(t, `:(3306|389) `, run(t, head, "ss -Htln"))
		})
		t.Run("a user of the directory logs in and runs a job", func(t *testing.T) {
			run(t, head, "ldapadd"+ldapAsRoot+" <<<"+quote(fmt.Sprintf(person, "dc=hpc", "visitor", 100001, key.Public(), "guest")))
			run(t, head, "ldappasswd"+ldapAsRoot+" -s secret uid=visitor,ou=people,dc=hpc")
			eventually(t, head, time.Minute, "stat -c %U /home/visitor", "visitor")
			output, err := logIn(t, network, head.Address, "visitor", key.Private, "pwd; srun -Q -D/ whoami")
			require.NoError(t, err, output)
			assert.Equal(t, "/home/visitor\nvisitor", output)
			assertLogsIn(t, network, head.Address, "visitor", "secret")
			assert.NotContains(t, run(t, head, as("light", "LDAPTLS_CACERT=/etc/hpcagent-ldap-ca.pem ldapsearch -x -H ldaps://head -b dc=hpc")), "userPassword")
		})
		t.Run("a database that is away holds up no job", func(t *testing.T) {
			run(t, head, "hpcagent agent pause; systemctl stop slurmdbd hpcagent-mariadb")
			run(t, head, as("light", "srun -J meanwhile true")+"; hpcagent agent resume")
			eventually(t, head, 2*time.Minute, finished, "light|meanwhile|COMPLETED")
		})
		t.Run("a backup has both", func(t *testing.T) {
			const passphrase = "export HPCAGENT_BACKUP_PASSPHRASE=word; "
			sealed := run(t, head, passphrase+"hpcagent backup /root/backup >&2; base64 /root/backup")
			// A blank head, but for the packages. The agent goes first, as it would start the others again.
			run(t, head, `systemctl stop hpcagent-agent; systemctl stop 'hpcagent-*' slurmctld slurmdbd sssd
				rm -r /var/lib/hpcagent/{head,agent} /var/spool/hpcagent /var/lib/sss/db/* /run/hpcagent /etc/sssd/sssd.conf`)
			_, err := head.Feed(t.Context(), strings.NewReader(sealed), passphrase+"base64 -d >/root/copy; hpcagent restore /root/copy")
			require.NoError(t, err)
			assert.Contains(t, run(t, head, finished), "light|charged|COMPLETED")
			assertLogsIn(t, network, head.Address, "visitor", key.Private)
		})
		t.Run("both can be taken away, and keep their data", func(t *testing.T) {
			run(t, head, applyScript(lab))
			assert.Equal(t, "3", run(t, head, "journalctl -u hpcagent-agent | grep -c installing"), "what is installed is seen to be")
			assert.Contains(t, fails(t, node, "id visitor"), "no such user")
			assert.Contains(t, run(t, head, "hpcagent verify; test -d /home/visitor"), "Verified")
			assert.Contains(t, run(t, head, applyScript(services)+"; id -u visitor; "+finished), "100001\n")
		})
	})
}

// The site's servers have their packages' own settings, with TLS and an account for the cluster added.
const siteServers = install + `slapd ldap-utils mariadb-server
	cd /etc/ldap; systemctl stop slapd
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -addext subjectAltName=IP:ADDRESS -keyout key -out certificate
	cat >site.conf <<-END
		$(printf 'include /etc/ldap/schema/%s.schema\n' core cosine nis inetorgperson)
		attributetype ( 1.3.6.1.4.1.24552.500.1.1.1.13 NAME 'sshPublicKey' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
		objectclass ( 1.3.6.1.4.1.24552.500.1.1.2.0 NAME 'ldapPublicKey' AUXILIARY MAY sshPublicKey )
		moduleload back_mdb
		TLSCertificateFile /etc/ldap/certificate
		TLSCertificateKeyFile /etc/ldap/key
		database mdb
		suffix dc=site
		directory $(mktemp -d)
		rootdn cn=reader,dc=site
		rootpw "an #odd; =word"
		security tls=1
		access to * by users read by anonymous auth
	END
	printf 'dn: dc=site\nobjectClass: domain\n\ndn: ou=people,dc=site\nobjectClass: organizationalUnit\n\n' | cat - /root/people | slapadd -f site.conf
	systemd-run --service-type=forking slapd -f /etc/ldap/site.conf
	sed -i /^bind-address/d /etc/mysql/mariadb.conf.d/*; systemctl restart mariadb
	mariadb -e "grant all on jobs.* to hpc identified by 'a \$word'"
	cat certificate`

func TestAccountingAndTheDirectoryOnTheSitesServers(t *testing.T) {
	t.Parallel()
	network := newLab(t)
	hosts := boot(t, network, lab.Container, lab.Debian13, 3)
	head, node, site, key := hosts[0], hosts[1], hosts[2], newKey()
	offerPackages(t, network, lab.Debian13)
	form(t, hosts[:2], "")
	people := fmt.Sprintf(person, "dc=site", "member", 5001, key.Public(), "hpc") + fmt.Sprintf(person, "dc=site", "stranger", 5002, key.Public(), "other") +
		fmt.Sprintf(person, "dc=site", "twin", 20001, key.Public(), "hpc")
	certificate := run(t, site, "echo "+quote(people)+" >/root/people\n"+strings.Replace(siteServers, "ADDRESS", site.Address, 1))
	const secrets = "export HPCAGENT_LDAP_PASSWORD='an #odd; =word' HPCAGENT_DATABASE_PASSWORD='a $word'; "
	file := func(ca string) string {
		return fmt.Sprintf("accounting: {host: %s, database: jobs, user: hpc}\n"+
			"ldap: {urls: ['ldap://%[1]s'], base: dc=site, bind_dn: 'cn=reader,dc=site', filter: employeeType=hpc, ca: %q}", site.Address, ca)
	}

	assert.Regexp(t, `(?s)set HPCAGENT_LDAP_PASSWORD.*set HPCAGENT_DATABASE_PASSWORD`, fails(t, head, applyScript(file(certificate))))
	fails(t, head, secrets+"HPCAGENT_DATABASE_PASSWORD=wrong; "+applyScript(file("")))
	eventually(t, head, 2*time.Minute, "journalctl -u hpcagent-agent", "accounting failed: mariadb: ERROR 1045")
	eventually(t, node, 2*time.Minute, "hpcagent status", "certificate signed by unknown authority")
	run(t, head, secrets+applyScript(file(certificate)))
	eventually(t, head, time.Minute, "hpcagent status --json", allReady)

	output, err := logIn(t, network, head.Address, "member", key.Private, "pwd; srun -Q -I60 -J theirs whoami")
	require.NoError(t, err, output)
	assert.Equal(t, "/home/member\nmember", output)
	assertRefused(t, network, node, "stranger", key.Private)
	assertRefused(t, network, node, "twin", key.Private)
	eventually(t, site, time.Minute, "mariadb jobs -e 'select job_name from hpc_job_table'", "theirs")
	run(t, head, "HPCAGENT_BACKUP_PASSPHRASE=x hpcagent backup /root/backup")
	assert.Empty(t, run(t, node, "set +e; grep -rsF 'a $word' /etc /var/lib/hpcagent; runuser -u hpcuser -- grep -rsF '#odd;' /etc /var/lib/hpcagent; journalctl | grep -F '#odd;'; true"))

	site.PowerOff()
	run(t, node, "systemctl restart hpcagent-agent")
	eventually(t, node, time.Minute, "hpcagent status", "compute-001: ready")
	assert.Equal(t, "member", run(t, head, as("member", "srun -Q whoami")), "an outage of the site's servers stops nothing")
}

func TestAccountingOutlivesTheFirstHead(t *testing.T) {
	t.Parallel()
	network := newLab(t)
	hosts := boot(t, network, lab.Container, lab.Debian13, 4)
	first, second, site := hosts[0], hosts[2], hosts[3]
	offerPackages(t, network, lab.Debian13)
	run(t, site, "touch /root/people\n"+strings.Replace(siteServers, "ADDRESS", site.Address, 1))
	run(t, first, "export HPCAGENT_DATABASE_PASSWORD='a $word'; "+initScript(withHeads(2, "accounting: {host: "+site.Address+", database: jobs, user: hpc}")))
	run(t, hosts[1], joinScript(t, first, ""))
	run(t, second, joinScript(t, first, "--head"))
	eventually(t, first, takeover, "hpcagent status --json", allReady)
	takesJobs(t, second)
	time.Sleep(saveTime)
	first.PowerOff()
	eventually(t, second, takeover, asUser("cd /tmp; timeout 40 srun -Q -J afterwards echo ran"), "ran")
	eventually(t, site, 2*takeover, "mariadb jobs -e 'select job_name from hpc_job_table'", "afterwards")
}
