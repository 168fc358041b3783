//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
	"hpcagent/headd/credentials/vaulttest"
)

// repository commits the project's modules, and returns the start of a source that fetches them with git.
func repository(t *testing.T, hosts *lab.Lab) string {
	t.Helper()
	server := newLaptop(t, hosts)
	run(t, server, fmt.Sprintf(`git init -q project; tar -cC %s provision/modules e2e/testdata | tar -xC project
		cd project; git add .; git -c user.name=test -c user.email=test@example.org commit -qm modules`, absolute(t, "..")))
	return "git::file://" + server.home + "/project//"
}

func vaultEnvironment(t *testing.T, vault *vaulttest.Server, prefix string) []string {
	t.Helper()
	roleID, secretID := vault.AppRole(t, 5*time.Second, 15*time.Second)
	return []string{prefix + "ROLE_ID=" + roleID, prefix + "SECRET_ID=" + secretID, "VAULT_CACERT=" + vault.CAFile}
}

func platformEnvironment(t *testing.T, vault *vaulttest.Server) []string {
	t.Helper()
	return append(vaultEnvironment(t, vault, "VAULT_"), "VAULT_ADDR="+vault.Address, "HPCAGENT_ALLOWED_IPS=192.168.100.1, 203.0.113.0/24",
		"HPCAGENT_VAULT_MOUNT=secret", "HPCAGENT_VAULT_PATH={cloud_account}/{requester_unique_id}/{deployment_id}", "HPCAGENT_VAULT_PASSWORD_FIELD=pass")
}

func TestTheCatalogModuleOnFreshRunners(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"tofu", "terraform"} {
		t.Run(program, func(t *testing.T) { orderFromTheCatalog(t, program) })
	}
}

func orderFromTheCatalog(t *testing.T, program string) {
	const consumer = "development-test/73369c68/5577"
	hosts, cloud := newCloud(t, lab.Container)
	vault := vaulttest.Start(t, hosts)
	source, backend, environment := repository(t, hosts), t.TempDir(), platformEnvironment(t, vault)
	inputs := map[string]any{"deployment_id": 5577, "compute_node_count": 1, "compute_cpus": 1, "rotation_id": 0}
	var exposed strings.Builder
	// Each call has only the backend and Vault.
	onRunner := func(script string, environment ...string) (string, error) {
		runner := newLaptop(t, hosts, environment...)
		root := fmt.Sprintf("module \"hpc\" {\nsource = %q\napi = %q\n", source+"e2e/testdata/lab-catalog", cloud.URL)
		for name, value := range inputs {
			root += fmt.Sprintf("%s = %v\n", name, value)
		}
		runner.write(t, "main.tf", root+"}\noutput \"credentials_ref\" { value = module.hpc.credentials_ref }\n")
		runner.write(t, "backend.tf", fmt.Sprintf("terraform {\nbackend \"local\" { path = %q }\n}\n", filepath.Join(backend, "state")))
		runner.write(t, "vault.tf", "provider \"vault\" {}\n")
		output, err := runner.Run(t.Context(), fmt.Sprintf(`export TF_CLI_ARGS=-no-color; tf() { %s "$@"; }; tf init >/dev/null; %s`, program, script))
		exposed.WriteString(contentOf(t, runner.home+"/printed", backend))
		require.NoError(t, os.RemoveAll(runner.home))
		return output, err
	}
	succeeds := func(script string) string {
		t.Helper()
		output, err := onRunner(script, environment...)
		require.NoError(t, err)
		return output
	}
	const apply = "tf plan -out plan; tf show -json plan; tf apply plan"

	_, err := onRunner("tf plan")
	for _, both := range []string{"allowed_ips,\\s+or\\s+HPCAGENT_ALLOWED_IPS", "vault_address,\\s+or\\s+VAULT_ADDR", "vault_path,\\s+or\\s+HPCAGENT_VAULT_PATH", "(?s)vault_role_id.*VAULT_ROLE_ID"} {
		assert.Regexp(t, both, fmt.Sprint(err))
	}
	succeeds("tf plan")
	require.True(t, vault.Empty(t) && len(cloud.Events()) == 0, "a plan has no side effects")

	output := succeeds(apply)
	assert.Contains(t, output, "Verified: hpcuser ran 1 MPI ranks")
	assert.Contains(t, output, `credentials_ref = "secret/`+consumer+`"`)
	assert.Len(t, cloud.Events(), 2)
	head, before := cloud.Machine(headAddress), vault.Read(t, consumer)
	oldKey := vault.Read(t, "management/"+consumer)["private_key"]
	assert.Len(t, before, 2, "the consumer's entry has a name and a password, and no more")
	assertLogsIn(t, hosts, headAddress, before["username"], before["pass"])
	succeeds("tf plan -detailed-exitcode")

	inputs["compute_node_count"] = 2
	assert.Contains(t, succeeds(apply), "on 2 of 2 nodes")
	assert.Equal(t, []string{"create " + secondNode}, cloud.Events())

	inputs["rotation_id"] = 1
	succeeds(apply + "; tf plan -detailed-exitcode")
	assert.Empty(t, cloud.Events())
	password, key := vault.Read(t, consumer)["pass"], vault.Read(t, "management/"+consumer)["private_key"]
	assertLogsIn(t, hosts, headAddress, "hpcuser", password)
	assertLogsIn(t, hosts, headAddress, "hpcadmin", key)
	assertRefused(t, hosts, head, "hpcuser", before["pass"])
	assertRefused(t, hosts, head, "hpcadmin", oldKey)
	secretID := strings.TrimPrefix(environment[slices.IndexFunc(environment, func(v string) bool { return strings.HasPrefix(v, "VAULT_SECRET_ID=") })], "VAULT_SECRET_ID=")
	assertNothingLeaks(t, hosts, cloud, exposed.String(), before["pass"], oldKey, password, key, secretID)

	inputs["compute_cpus"] = 2
	assert.Contains(t, succeeds(apply), "ran 4 MPI ranks")
	inputs["deployment_id"] = 5578
	_, err = onRunner("tf plan", environment...)
	assert.Regexp(t, `cannot\s+change\s+once`, fmt.Sprint(err))

	inputs["deployment_id"], inputs["compute_node_count"] = 5577, 1
	run(t, head, asUser("cd /tmp; sbatch -w compute-001 --wrap 'sleep 3600'; sbatch -w compute-002 --wrap 'sleep 8'"))
	eventually(t, head, time.Minute, "squeue -h -t R | wc -l", "2")
	succeeds(apply)
	assert.Equal(t, []string{"delete " + secondNode}, cloud.Events())
	assert.Equal(t, "COMPLETED RUNNING", run(t, head, "echo $(squeue -h -t all -n wrap -o %T | sort)"))

	succeeds("tf destroy -auto-approve")
	assert.Equal(t, []string{"delete " + headAddress, "delete " + firstNode, "delete data"}, cloud.Events())
	assert.True(t, vault.Empty(t))
}
