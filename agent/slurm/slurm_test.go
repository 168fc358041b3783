package slurm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/host/hosttest"
	"hpcagent/proto/hpcv1"
)

func TestConfig(t *testing.T) {
	facts := converge.Facts{
		Desired: &hpcv1.Desired{Cluster: "demo", Head: &hpcv1.Host{Name: "head", Address: "10.0.0.50"}, Pools: []*hpcv1.Pool{
			{Name: "login", Count: 2, Role: hpcv1.Role_ROLE_LOGIN},
			{Name: "big", Count: 1200, Role: hpcv1.Role_ROLE_COMPUTE, Shape: &hpcv1.Shape{Cpus: 32, Sockets: 2, CoresPerSocket: 8, ThreadsPerCore: 2, MemoryMib: 64000}},
			{Name: "empty", Count: 1, Role: hpcv1.Role_ROLE_COMPUTE, TimeLimit: durationpb.New(90 * time.Second), Features: []string{"a", "b"}},
		}},
		Joined: []*hpcv1.Host{{Name: "big-003", Address: "10.0.0.62"}},
	}
	chosen := plugins{Proctrack: "proctrack/cgroup", Task: "task/cgroup", MPI: "pmix"}
	onHead, err := configFiles(facts, chosen, controllerUnit)
	require.NoError(t, err)
	assert.Equal(t, hosttest.Read(t, host.Host{}, "testdata/head.conf"), onHead[0].Content)

	facts.Pool = "big"
	onNode, err := configFiles(facts, chosen, nodeUnit)
	require.NoError(t, err)
	assert.Contains(t, onNode[0].Content, "\nNodeName=big-[001-1200] CPUs=32 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000\nNodeName=empty-001\n")
	assert.NotContains(t, onNode[0].Content, "big-003", "a join changes no node's file")
}

func TestPluginsFollowTheHost(t *testing.T) {
	const (
		folder  = "/usr/lib64/slurm/"
		plugins = folder + "cgroup_v1.so " + folder + "cgroup_v2.so " + folder + "mpi_pmix.so "
		unified = "/sys/fs/cgroup/cgroup.controllers"
		legacy  = "/sys/fs/cgroup/cpuset/tasks /sys/fs/cgroup/memory/tasks /sys/fs/cgroup/freezer/tasks"
	)
	for _, test := range []struct{ release, files, want, remark string }{
		{"24.11", plugins + unified, "proctrack/cgroup CgroupPlugin=cgroup/v2 pmix", "^$"},
		{"22.05", plugins + legacy, "proctrack/cgroup CgroupPlugin=cgroup/v1 pmix", "^$"},
		{"23.11", plugins, "proctrack/linuxproc CgroupPlugin=disabled pmix", "no usable cgroup"},
		{"22.05", plugins, "proctrack/linuxproc CgroupPlugin=cgroup/v1 pmix", "no usable cgroup"},
		{"23.11", folder + "mpi_pmi2.so " + unified, "proctrack/linuxproc CgroupPlugin=disabled pmi2", "no usable cgroup.*with mpirun"},
	} {
		files := map[string]string{}
		for path := range strings.FieldsSeq(test.files) {
			files[path] = "cpuset cpu memory"
		}
		chosen := choosePlugins(hosttest.New(t, files), test.release)
		assert.Equal(t, test.want, chosen.Proctrack+" "+strings.Fields(chosen.Cgroup)[0]+" "+chosen.MPI)
		assert.Regexp(t, test.remark, chosen.remark())
	}
}

func TestReleases(t *testing.T) {
	assert.ErrorContains(t, checkRelease("21.08", ""), "22.05 or later is needed")
	assert.ErrorContains(t, checkRelease("25.05", "24.11"), "has Slurm 25.05 but the head has 24.11")
	onNode := Software(converge.Facts{Desired: &hpcv1.Desired{Role: hpcv1.Role_ROLE_COMPUTE, Slurm: &hpcv1.SlurmInstall{Release: "22.05"}}})
	assert.Equal(t, []string{"slurm-slurmd-22.05.*"}, onNode[len(onNode)-1].Dnf)

	machine := hosttest.New(t, map[string]string{"/etc/dnf/plugins/versionlock.conf": ""})
	require.NoError(t, lockWithDnf(machine, "22.05"))
	assert.Contains(t, hosttest.Read(t, machine, "/etc/dnf/plugins/versionlock.list"), "\nslurm-slurmd-0:22.05.*\n")
}

func TestRegistration(t *testing.T) {
	assert.NoError(t, readRegistration("NodeName=a\n   State=MIXED+DRAIN ThreadsPerCore=1\n   Reason=by the admin"))
	assert.ErrorContains(t, readRegistration("State=IDLE+NOT_RESPONDING"), "has not heard")
	assert.EqualError(t, readRegistration("State=IDLE+DRAIN+INVALID_REG\n   Reason=Low RealMemory\n"),
		"the controller has this node as IDLE+DRAIN+INVALID_REG: Low RealMemory")
	assert.ErrorContains(t, readRegistration("Node a not found"), "not found")
}

func TestFencesUseARingUnlessTheAdminHasChosen(t *testing.T) {
	for existing, want := range map[string]string{"": "PMIxCollFence=ring\n", host.Header + "PMIxDebug=1\n": "PMIxCollFence=ring\n", "PMIxDebug=1\n": ""} {
		machine := hosttest.New(t, map[string]string{"/usr/lib64/slurm/mpi_pmix.so": "", mpiFile: existing})
		assert.Equal(t, want, choosePlugins(machine, "24.11").Fence)
	}
}
