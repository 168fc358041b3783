package steps

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/host/hosttest"
	"hpcagent/agent/users"
	"hpcagent/proto/hpcv1"
)

func nodeFacts(joined int) converge.Facts {
	facts := converge.Facts{Desired: &hpcv1.Desired{
		Network: "10.0.0.0/24", Pool: "compute", Head: &hpcv1.Host{Name: "head", Address: "10.0.0.50"},
		Home: &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_HEAD}, Users: []*hpcv1.User{{Name: "hpcuser"}},
	}}
	for index := 1; index <= joined; index++ {
		facts.Joined = append(facts.Joined, &hpcv1.Host{Name: fmt.Sprintf("compute-%03d", index), Address: fmt.Sprint("10.0.0.", index)})
	}
	return facts
}

func TestAJoinAppendsToHostsAndAnEditIsRepaired(t *testing.T) {
	machine := hosttest.New(t, map[string]string{hostsFile: "127.0.1.1 compute-001\n"})
	writer, all := hostsWriter{machine: machine}, nodeFacts(3)
	upTo := func(joined int) converge.Facts {
		return converge.Facts{Desired: all.Desired, Joined: all.Joined[:joined]}
	}
	require.NoError(t, writer.write(upTo(1)))
	first := writer.asWritten
	require.NoError(t, writer.write(upTo(2)))
	assert.True(t, os.SameFile(first, writer.asWritten))
	block := host.BlockBegin + "10.0.0.50 head\n10.0.0.1 compute-001\n10.0.0.2 compute-002\n"
	assert.Equal(t, "127.0.1.1 compute-001\n"+block+host.BlockEnd, hosttest.Read(t, machine, hostsFile))

	require.NoError(t, os.WriteFile(machine.Path(hostsFile), []byte(host.BlockBegin+host.BlockEnd+"10.9.9.9 printer\n"), 0o644))
	require.NoError(t, writer.write(upTo(2)))
	require.NoError(t, writer.write(upTo(3)))
	assert.Equal(t, block+"10.0.0.3 compute-003\n"+host.BlockEnd+"10.9.9.9 printer\n", hosttest.Read(t, machine, hostsFile))
}

func TestPlannedHostsNeedNoJoin(t *testing.T) {
	hosts, err := plannedHosts([]*hpcv1.Pool{{Name: "a", Addresses: []*hpcv1.AddressRun{{FirstIndex: 999, Count: 2, FirstAddress: "10.0.0.255"}}}})
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.255 a-999\n10.0.1.0 a-1000\n", host.AddressLines(hosts))
}

func TestARivalHostsEntryIsNamed(t *testing.T) {
	writer := hostsWriter{machine: hosttest.New(t, map[string]string{hostsFile: "10.1.1.1 old head # was\n"})}
	assert.ErrorContains(t, writer.write(nodeFacts(1)), "gives head the address 10.1.1.1")
}

func TestCloudInitIsToldToLeaveNamesAlone(t *testing.T) {
	files := hostnameFiles(hosttest.New(t, map[string]string{"/etc/cloud/cloud.cfg.d/README": ""}), "compute-001")
	assert.Equal(t, []host.File{
		{Path: "/etc/hostname", Content: "compute-001\n"},
		{Path: "/etc/cloud/cloud.cfg.d/99-hpcagent.cfg", Content: host.Header + "preserve_hostname: true\nmanage_etc_hosts: false\n"},
	}, files)
}

func TestLocalAccountsKeepTheirKeysUnderTheShare(t *testing.T) {
	machine := hosttest.New(t, map[string]string{
		sshdDropIn:             "Match User debian\n  AuthorizedKeysFile ours\n",
		"/etc/ssh/sshd_config": "#AuthorizedKeysFile no\nauthorizedkeysfile\t/etc/keys/%u %h/.ssh/keys\n",
		"/etc/passwd":          "root:x:0:0::/root:\ndebian:x:1000:1000::/home/debian:\nhpcuser:x:20001:20001::/home/hpcuser:\nodd:x:7:7::/home/a b:\n", "/etc/group": "",
	})
	facts, usual := nodeFacts(0), usualKeyFiles(machine)
	outsiders, err := users.Outsiders(machine, facts)
	require.NoError(t, err)
	assert.Equal(t, host.Header+"Match User debian\n  AuthorizedKeysFile /home.local/debian/.ssh/keys /etc/keys/%u %h/.ssh/keys\n", sshFiles(facts, outsiders, usual)[1].Content)
	facts.Home.Kind = hpcv1.HomeKind_HOME_KIND_LOCAL
	assert.Equal(t, host.Header, sshFiles(facts, outsiders, usual)[1].Content)
}

func TestSMTIsSwitchedAndPutBack(t *testing.T) {
	files := map[string]string{smtControl: "on\n", "/proc/meminfo": "MemTotal: 1024 kB"}
	for _, cpu := range []string{"cpu0", "cpu1"} {
		files["/sys/devices/system/cpu/"+cpu+"/topology/core_siblings_list"] = "0-1"
		files["/sys/devices/system/cpu/"+cpu+"/topology/thread_siblings_list"] = "0-1"
	}
	machine, facts := hosttest.New(t, files), nodeFacts(0)
	for _, step := range []struct {
		wanted  *bool
		control string
	}{{nil, "on\n"}, {new(false), "off"}, {nil, "on"}} {
		facts.Smt = step.wanted
		_, err := SMT(machine).Run(t.Context(), facts)
		require.NoError(t, err)
		assert.Equal(t, step.control, hosttest.Read(t, machine, smtControl))
	}
}

func TestOpenMPIOnEnterpriseLinux(t *testing.T) {
	const settings = "/etc/openmpi-x86_64/openmpi-mca-params.conf"
	machine := hosttest.New(t, map[string]string{settings: "btl = ^ofi", enterpriseMPI + "/mpirun": ""})
	_, err := OpenMPI(machine).Run(t.Context(), nodeFacts(0))
	require.NoError(t, err)
	assert.Equal(t, "btl = ^ofi\n"+host.BlockBegin+"btl_tcp_if_include = 10.0.0.0/24\noob_tcp_if_include = 10.0.0.0/24\n"+
		"hwloc_base_use_hwthreads_as_cpus = 1\n"+host.BlockEnd, hosttest.Read(t, machine, settings))
	assert.Contains(t, hosttest.Read(t, machine, "/etc/profile.d/hpcagent-openmpi.sh"), enterpriseMPI)
}

func TestTheARPTableGrowsWithTheClusterAndNeverShrinks(t *testing.T) {
	machine := hosttest.New(t, map[string]string{neighbourLimits + "gc_thresh2": "512\n", neighbourLimits + "gc_thresh3": "65536\n"})
	facts := converge.Facts{Desired: &hpcv1.Desired{Pools: []*hpcv1.Pool{{Count: 9000}, {Count: 1000}}}}
	for _, each := range []host.Host{machine, hosttest.New(t, nil)} {
		_, err := Neighbours(each).Run(t.Context(), facts)
		require.NoError(t, err)
	}
	assert.Equal(t, "20000", hosttest.Read(t, machine, neighbourLimits+"gc_thresh2"))
	assert.Equal(t, "65536\n", hosttest.Read(t, machine, neighbourLimits+"gc_thresh3"))
}
