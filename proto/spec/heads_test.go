package spec_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/proto/spec"
)

func TestALayoutThatOnlyLooksRedundantIsRefused(t *testing.T) {
	const (
		none, own = "provider: {type: none}\n", "provider: {type: terraform, module: m}\nnetwork: {allowed_ips: [192.0.2.1]}\n"
		two       = "head: {count: 2}\n"
		external  = "storage: {home: {server: files, path: /homes}}\n"
		inState   = "head: {count: 3, state: /data/slurm}\n"
	)
	for file, refusal := range map[string]string{
		none + two + external: "",
		own + two + "pools: [{}, {role: storage}]\nstorage: {shares: [{path: /apps}]}":                 "",
		own + two + "storage: {managed: [{path: /home, size_gb: 1}]}":                                  "",
		none + inState + "storage: {home: none, mounts: [{path: /data, type: lustre, source: 'm:/'}]}": "",
		none + two + "scheduler: none\nstorage: {home: none}":                                          "",

		none + "head: {count: 4}":                                                              "must be 1, 2 or 3",
		none + "head: {count: 0}":                                                              "must be 1, 2 or 3",
		"provider: {type: local}\n" + two:                                                      "would survive nothing",
		none + two:                                                                             "the homes would be lost with one head",
		none + two + "storage: {home: none}":                                                   "Slurm's state would be lost",
		none + two + external + "ldap: head":                                                   "the directory would be lost",
		none + two + external + "accounting: true":                                             "the accounting database would be lost",
		none + two + external + "slurm: {settings: {slurmctldtimeout: 300}}":                   "fencing depends on it",
		none + two + "storage: {home: {server: head2, path: /homes}}":                          "the homes would be lost",
		own + two + "storage: {home: {server: 192.168.100.50, path: /homes}}":                  "the homes would be lost",
		none + two + "storage: {home: {server: files, path: /homes}, shares: [{path: /apps}]}": "storage.shares would be lost",
		none + inState + external:                                                              "is not on a filesystem that every head mounts",
		none + inState + "storage: {home: none, disks: [{path: /data, device: /dev/vdb}]}":     "is not on a filesystem",
		none + inState + "storage: {home: none, mounts: [{path: /data, type: nfs, source: 'a:/', options: ro}]}":              "is not on a filesystem",
		none + inState + "storage: {home: none, mounts: [{path: /data, type: nfs, source: 'a:/', only: {roles: [compute]}}]}": "is not on a filesystem",
	} {
		if _, err := spec.Parse("f", []byte("version: 1\n"+file)); refusal == "" {
			assert.NoError(t, err, file)
		} else {
			assert.ErrorContains(t, err, refusal, file)
		}
	}
}

func TestFurtherHeadsMoveNoOtherMachine(t *testing.T) {
	const rest = "\nnetwork: {cidr: 10.0.0.0/24, allowed_ips: [192.0.2.1]}\nstorage: {home: {server: files, path: /h}}\npools: [{flavor: f}, {role: login, flavor: f}]\n"
	for provider, second := range map[string]string{"{type: terraform, module: m}": "10.0.0.51", "{type: aws, zone: eu-west-1a}": "10.0.0.6"} {
		plans := map[string]map[string]netip.Addr{}
		for _, count := range []string{"1", "3"} {
			file, err := spec.Parse("f", []byte("version: 1\nprovider: "+provider+rest+"head: {flavor: f, count: "+count+"}"))
			require.NoError(t, err)
			plans[count] = file.PlanAddresses(plans["1"])
		}
		assert.Subset(t, plans["3"], plans["1"])
		assert.Equal(t, second, plans["3"]["head2"].String())
		assert.Equal(t, plans["3"]["head2"].Next(), plans["3"]["head3"])
	}
}
