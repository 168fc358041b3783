package provision

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

const onOVH = "provider: {type: ovh, region: GRA11, project: p, vlan_id: 1}\nnetwork: {allowed_ips: [203.0.113.7]}\n"

func sourceOf(t require.TestingT, settings string) Source {
	source, err := NewSource("f", []byte("version: 1\n"+settings))
	require.NoError(t, err)
	return source
}

// drafted is a cluster whose machines are about to be made.
func drafted(t *testing.T, settings string) *Cluster {
	t.Helper()
	source := sourceOf(t, settings)
	c := &Cluster{Name: source.File.Name, File: source.File, workspace: Workspace{Folder: t.TempDir()}}
	c.state.Wanted, c.state.Binaries = source.Text, map[string]string{"amd64": strings.Repeat("0", 64), "arm64": strings.Repeat("1", 64)}
	c.state.Machines, _, _ = planMachines(source.File, nil, nil)
	c.state.mintSecrets()
	require.NoError(t, os.Mkdir(c.path(""), 0o700))
	require.NoError(t, c.save(t.Context()))
	return c
}

func formed(t *testing.T, settings string) *Cluster {
	t.Helper()
	c := drafted(t, settings)
	c.state.File, c.state.Revision, c.state.Pin, c.state.HostKey = c.state.Wanted, 1, trust.NewKey(), c.state.nextHostKey().Public()
	for i := range c.state.Machines {
		c.state.Machines[i].Made, c.state.Machines[i].Known = "id", "id"
	}
	return c
}

func userDataOf(t *testing.T, c *Cluster) map[string]string {
	t.Helper()
	scripts, err := c.userData(login.NewKey(trust.NewKey()).Public())
	require.NoError(t, err)
	return scripts
}

func TestUserDataIsSmallAndHoldsNoLastingSecret(t *testing.T) {
	small, large := drafted(t, onOVH), drafted(t, onOVH+"pools: [{count: 32}]")
	scripts := userDataOf(t, large)
	assert.Len(t, scripts["compute-032"], len(userDataOf(t, small)["compute-001"]))

	seen := map[string]bool{}
	for _, machine := range large.Machines() {
		script := scripts[machine.Name]
		assert.Less(t, len(script), 4<<10)
		require.NoError(t, exec.CommandContext(t.Context(), "sh", "-nc", script).Run())
		privateLine := strings.Split(large.state.nextHostKey().Private, "\n")[4]
		for _, secret := range []string{privateLine, base64.StdEncoding.EncodeToString(large.state.enrolmentKey())} {
			assert.NotContains(t, script, secret)
		}
		if machine.Name != "head" {
			token, err := trust.ParseToken(regexp.MustCompile(`hpc1\.[\w-]+`).FindString(script))
			require.NoError(t, err)
			assert.Equal(t, machine.tokenHash(), trust.HashSecret(token.Secret))
			assert.NotContains(t, script, "PRIVATE KEY")
			seen[string(token.Secret)] = true
		}
	}
	assert.Len(t, seen, 32, "each node has its own token")
}

func TestAnOVHHeadIsFirewalledBeforeAnyoneGetsIn(t *testing.T) {
	script := userDataOf(t, drafted(t, onOVH))["head"]
	assert.Regexp(t, `(?s)policy drop.*ip saddr 203.0.113.7/32 tcp dport 22 accept.*nft -f.*useradd`, script)
	assert.NotContains(t, userDataOf(t, drafted(t, "provider: {type: local}"))["head"], "nft")
}

func TestAURLStaysTextInUserData(t *testing.T) {
	const url = "https://example.org/a'b\"$(false)`false`;END"
	script := userDataOf(t, drafted(t, "provider:\n  type: local\n  binary_url: "+url))["compute-001"]
	line := regexp.MustCompile(`(?m)^(printf .*) >\$work/urls$`).FindStringSubmatch(script)
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", line[1]).Output()
	require.NoError(t, err)
	assert.Equal(t, url+"\n", string(printed))
}

func TestTheThrowawayHostKeyCountsOnlyForANewHead(t *testing.T) {
	c := formed(t, onOVH)
	throwaway := login.Fingerprint(c.state.throwawayKey().Public())
	assert.Equal(t, []string{login.Fingerprint(c.state.HostKey)}, c.sshServer().Fingerprints)
	c.state.Machines[0].Made = "another"
	assert.Contains(t, c.sshServer().Fingerprints, throwaway)
}

func TestOnlyTheNodesThatComeOrGoChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var machines []Machine
		var elastic map[string]netip.Addr
		for range 4 {
			counts := rapid.SliceOfN(rapid.IntRange(1, 6), 3, 3).Draw(t, "counts")
			pools := fmt.Sprintf("pools: [{name: a, count: %d}, {name: b, min: %d, max: %d, cpus: 1, memory_mib: 500}]", counts[0], counts[1]-1, counts[1]+counts[2])
			next, leaving, nextElastic := planMachines(sourceOf(t, onOVH+pools).File, machines, elastic)
			for _, before := range machines {
				after := slices.Concat(next, leaving)
				require.Equal(t, before, after[slices.Index(namesOf(after), before.Name)])
			}
			require.Len(t, nextElastic, counts[2]+1)
			owners := map[netip.Addr]string{}
			own := func(name string, address netip.Addr) {
				require.Equal(t, name, cmp.Or(owners[address], name), address)
				owners[address] = name
			}
			// A node that goes may still hold its address while a new one is made.
			for _, machine := range slices.Concat(next, leaving) {
				own(machine.Name, machine.Address)
			}
			for name, address := range nextElastic {
				own(name, address)
				require.Equal(t, address, cmp.Or(elastic[name], address), "it may have a machine")
			}
			machines, elastic = next, nextElastic
		}
	})
}

func TestWhatARunningCloudClusterRefuses(t *testing.T) {
	for change, want := range map[string]string{
		"pools: [{count: 5}, {name: big, flavor: b3-64}]": "",
		"vault: {address: 'https://vault'}":               "",
		"pools: [{flavor: b3-16}]":                        "the flavor or disk of pool compute cannot change",
		"pools: [{cpus: 1}]":                              "",
		"head: {flavor: b3-16}":                           "run 'hpcagent down' and then this again",
		"users: [{name: bea}]":                            "the first user cannot change",
		"storage: {data_gb: 50}":                          "storage.data_gb can only grow; give the new cluster another name",
	} {
		if _, err := formed(t, onOVH).plan(sourceOf(t, onOVH+change)); want == "" {
			assert.NoError(t, err, change)
		} else {
			assert.ErrorContains(t, err, want)
		}
		_, err := drafted(t, onOVH).plan(sourceOf(t, onOVH+change))
		assert.NoError(t, err, "a first 'up' that failed can be tried with %s", change)
	}
}

type silent struct{ Progress }

func TestOneChangeAtATime(t *testing.T) {
	cluster := drafted(t, "provider: {type: local}")
	unlock, err := cluster.lock()
	require.NoError(t, err)
	defer unlock()
	assert.ErrorContains(t, cluster.Down(t.Context(), true, silent{}), "another 'hpcagent up' or 'down' is working")
}

func TestHalfAClusterCanBeRemoved(t *testing.T) {
	cluster := drafted(t, "provider: {type: local}")
	require.NoError(t, cluster.write("homes.qcow2", nil))
	require.NoError(t, cluster.Down(t.Context(), false, silent{}))
	entries, err := os.ReadDir(cluster.path(""))
	require.NoError(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	assert.Equal(t, "homes.qcow2 lock state.json", strings.Join(left, " "))
	assert.Equal(t, spec.ProviderLocal, cluster.Source().File.Provider.Type)
	require.NoError(t, cluster.Down(t.Context(), true, silent{}))
	assert.NoDirExists(t, cluster.workspace.Folder)
}

func TestEachNodeFetchesTheBinaryForItsArchitecture(t *testing.T) {
	c := formed(t, onOVH+"pools: [{count: 1}, {name: arm, count: 1, arch: arm64, image: Arm}]")
	require.NoError(t, c.keepBinaries(map[string][]byte{"arm64": []byte("for arm")}))
	delete(c.state.Binaries, "arm64")
	fresh, err := c.pinBinaries(false)
	require.NoError(t, err)
	scripts, err := c.userData("")
	require.NoError(t, err)
	hash := hashOf(fresh["arm64"])
	assert.Contains(t, scripts["arm-001"], ":7480/"+hash)
	assert.Contains(t, scripts["compute-001"], ":7480/"+strings.Repeat("0", 64))
	files := map[string][]byte{}
	require.NoError(t, c.addBinaries(files))
	assert.Equal(t, map[string][]byte{"build." + hash: []byte("for arm")}, files)
}

func TestAMachineThatNeverJoinedIsMadeAnewForAnotherImage(t *testing.T) {
	const pools = "pools: [{name: a, count: 1}, {name: b, count: 1, image: %s}]"
	plan, err := drafted(t, onOVH+fmt.Sprintf(pools, "wrong")).plan(sourceOf(t, onOVH+fmt.Sprintf(pools, "right")))
	require.NoError(t, err)
	assert.Equal(t, []string{"b-001"}, plan.Outdated)
}

func TestDataIsNeverMadeAnewOrSmaller(t *testing.T) {
	const file = "provider: {type: aws, zone: eu-west-1a, encryption_key: 'arn:aws:kms:eu-west-1:123456789012:key/a'}\nnetwork: {allowed_ips: [203.0.113.7]}\n" +
		"head: {flavor: f}\npools: [{flavor: f}]\nstorage: {managed: [{path: /a, size_gb: 20}]}"
	c := formed(t, file)
	for _, change := range [][3]string{{"key/a", "key/b", "provider.encryption_key cannot"}, {"1a", "1b", "provider.zone cannot"}, {"gb: 20", "gb: 19", "/a can only grow"}} {
		_, err := c.plan(sourceOf(t, strings.Replace(file, change[0], change[1], 1)))
		assert.ErrorContains(t, err, change[2])
	}
}

func TestACloudsConsoleComesFromItsOwnProgram(t *testing.T) {
	c, programs := drafted(t, onOVH), t.TempDir()
	c.state.Machines[1].Made = "id-1"
	t.Setenv("PATH", programs)
	_, err := c.Console(t.Context(), "compute-001", 2)
	assert.ErrorContains(t, err, "`openstack console log show id-1 --os-region-name=GRA11`")

	require.NoError(t, os.WriteFile(programs+"/openstack", []byte("#!/bin/sh\necho early; echo late; echo $4"), 0o700))
	console, err := c.Console(t.Context(), "compute-001", 2)
	require.NoError(t, err)
	assert.Equal(t, "late\nid-1\n", console)
}
