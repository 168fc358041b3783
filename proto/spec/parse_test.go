package spec_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"hpcagent/proto/spec"
)

const clean = `version: 1
name: demo
provider:
  type: local
  egress: false
network:
  cidr: 10.0.0.0/24
pools:
  - name: compute
    count: 10
    flavor: b3-8
storage:
  home: nfs
`

const (
	local = "version: 1\nprovider: {type: local}\n"
	none  = "version: 1\nprovider: {type: none}\n"
)

func parse(t *testing.T, text string) *spec.Cluster {
	t.Helper()
	cluster, err := spec.Parse("f", []byte(text))
	require.NoError(t, err)
	return cluster
}

func TestDefaults(t *testing.T) {
	assert.Equal(t, &spec.Cluster{
		Version: 1, Name: "hpc", Image: "debian-13",
		Provider:  spec.Provider{Type: spec.ProviderLocal, Egress: new(true)},
		Network:   spec.Network{CIDR: netip.MustParsePrefix("192.168.100.0/24")},
		Pools:     []spec.Pool{{Name: "compute", Count: new(2), Role: spec.RoleCompute, Image: "debian-13"}},
		Scheduler: spec.SchedulerSlurm, Head: spec.Head{Count: new(1), UserLogins: new(true)}, Slurm: spec.Slurm{SSHNeedsJob: new(false)},
		Storage: spec.Storage{Home: spec.Home{Source: spec.HomeFromHead}, DataGB: new(100)},
		Users:   []spec.User{{Name: "hpcuser"}}, Autoscaler: spec.Autoscaler{OnHead: new(false), Credentials: spec.CredentialsInFile},
	}, parse(t, local))
	assert.False(t, parse(t, none).Network.CIDR.IsValid(), "found on the head")
	assert.Equal(t, 13, *parse(t, none+"network: {cidr: 10.0.0.0/28}").Pools[0].Count)
	assert.Equal(t, spec.Home{Source: spec.HomeExternal, Server: "nas", Path: "/a/b"},
		parse(t, none+"storage: {home: {server: nas, path: /a//b/}}").Storage.Home)
}

func TestStartersAreValid(t *testing.T) {
	for _, provider := range spec.Providers() {
		file, err := spec.Starter(provider)
		require.NoError(t, err)
		assert.EqualValues(t, provider, parse(t, string(file)).Provider.Type)
	}
}

func TestLooseFilesReadLikeCleanOnes(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"trailing spaces":  strings.ReplaceAll(clean, "\n", "  \n"),
		"document markers": "---\n" + clean + "---\n",
		"quoted number":    strings.Replace(clean, "count: 10", `count: "10"`, 1),
		"leading zero":     strings.Replace(clean, "count: 10", "count: 010", 1),
		"decimal point":    strings.Replace(clean, "version: 1", "version: 1.0", 1),
		"capitals":         strings.NewReplacer("local", "Local", "nfs", "NFS", "false", "No").Replace(clean),
		"empty sections":   clean + "head:\nusers:\n",
		"merge":            strings.Replace(clean, "    count: 10\n", "    <<: {count: 3, name: other}\n    count: 10\n", 1),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, parse(t, clean), parse(t, text)) })
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := spec.Parse("cluster.yaml", []byte(`version: 1
name: a;reboot
provider:
  type: local
network:
  cidr: 10.0.0.0/26
pools:
  - name: compute
    cuont: 2
    cpus: 4
  - name: default
    count: 3
    cpus: many
users:
  - name: root
`))
	assert.EqualError(t, err, `cluster.yaml:2: name: "a;reboot" cannot be used; write up to 32 lower-case letters, digits and inner hyphens, starting with a letter
cluster.yaml:9: pools[0].cuont: unknown key; did you mean "count"?
cluster.yaml:10: pools[0].cpus: is 4, but these VMs have 2; lower it, or set 'flavor: 4cpu-2gb'
cluster.yaml:11: pools[1].name: "default" is a keyword in slurm.conf; choose another name
cluster.yaml:12: pools[1].count: this makes 5 nodes, but 10.0.0.0/26 has room for 3 (nodes start at 10.0.0.60); use a larger network.cidr
cluster.yaml:13: pools[1].cpus: expected a whole number, not "many"
cluster.yaml:15: users[0].name: "root" is a system account or group; choose another name`)
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "f: the file is empty",
		local + "name:":                       "f:3: name: has no value",
		"hello":                               "f:1: expected settings",
		"provider: {type: none}":              "version: is missing",
		"version: 2\nprovider: {type: none}":  "f:1: version: is 2",
		"version: 1":                          "provider.type: is missing",
		"version: 1\nprovider: local":         "f:2: provider: expected settings such as 'type: ...'",
		"version: 1\nprovider: {type: lokal}": `did you mean "local"?`,
		"version: 1\nprovider: {type: local, package_proxy: 'http://a:b@c'}": "must not hold a password",
		local + "---\n" + local:                          "f:3: a second document",
		local + "name: a\nname: b":                       "f:4: name: already set on line 3",
		local + "Name: a":                                `did you mean "name"?`,
		local + "name: “a”":                              `"\u201ca\u201d" cannot be used`,
		local + "network: {cidr: 10.0.0.5/24}":           "did you mean 10.0.0.0/24?",
		local + "network: {cidr: 'fd00::/64'}":           "expected an IPv4 network",
		local + "network: {cidr: 169.254.0.0/16}":        "cannot be a cluster's network",
		local + "network: {cidr: 10.0.0.0/27}":           "has no room for a node",
		local + "pools: []":                              "the list is empty",
		local + "pools: {name: a}":                       "expected a list",
		local + "pools: [{count: 0}]":                    "it must be at least 1",
		local + "pools: [{count: 40}]":                   "provider local runs at most 32",
		local + "pools: [{count: 99999999999999999999}]": "expected a whole number",
		local + "pools: [{name: a}, {name: a}]":          "already a pool called",
		local + "pools: [{name: \"a\\nSlurmUser=x\"}]":   "cannot be used",
		local + "pools: [{flavor: 4cpu}]":                "write it like 4cpu-8gb",
		local + "image: http://example.org/a.qcow2":      "starts with https://",
		local + "users: [alice]":                         "expected settings such as 'name: ...'",
		local + "users: [{name: -rf}]":                   "cannot be used",
		local + "storage: {home: {server: -o, path: /}}": "expected a host name",
		local + "storage: {home: {server: nas}}":         "storage.home.path",
		none + "image: debian-12":                        "has no effect with provider none",
		none + "pools: [{count: 20001}]":                 "the limit is 20000",
		none + strings.Repeat("#", spec.MaxFileSize):     "larger than the limit of 8 MiB",
	} {
		_, err := spec.Parse("f", []byte(text))
		mistakes, ok := errors.AsType[*spec.FileError](err)
		require.True(t, ok, want)
		assert.Len(t, mistakes.Problems, 1, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestSyntaxErrorsPointAtTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1\nprovider:\n\ttype: none":        "f:3: this line has a tab",
		"```yaml\n" + none + "```":                   "f:1: remove the ``` lines",
		"version:1\nprovider:\n  type: none":         "f:1: put a space after the colon",
		"version:\u00a01\nprovider:\n  type: none\n": "f:1: this line has a tab or a no-break space",
		none + "name: \"a\nimage: b\n":               "a quoted scalar from line 3",
		none + "# caf\xe9\n":                         "save the file as UTF-8",
	} {
		_, err := spec.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	bomb := none + "a0: &a0 {name: x}\n"
	for level := 1; level < 12; level++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", level, strings.Repeat(fmt.Sprintf("*a%d,", level-1), 20))
	}
	_, err := spec.Parse("f", []byte(bomb+"pools: [*a11]"))
	assert.EqualError(t, err, "f: it holds too many values, or its aliases expand to them")
	_, err = spec.Parse("f", []byte(none+"head: &loop {<<: *loop}"))
	assert.ErrorContains(t, err, "at most 16 deep")
}
