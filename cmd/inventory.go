package cmd

import (
	"cmp"
	"errors"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/provision"
)

func inventoryCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "inventory",
		Short: "Print an Ansible inventory",
		Long: "Print the machines that have joined, in groups for each role and each pool. Run where 'up' was, it also says how Ansible\n" +
			"reaches them: through the head, as the management account.",
		Example: "  hpcagent inventory >hosts.yaml\n  ansible -i hosts.yaml compute -m ping",
		Args:    cobra.NoArgs,
	}
	kubespray := command.Flags().Bool("kubespray", false, "add Kubespray's groups")
	command.RunE = func(command *cobra.Command, _ []string) error {
		source, err := chooseStatusSource(settings, false)
		if err != nil {
			return err
		}
		var status *hpcv1.Status
		if err := source(command.Context(), func(latest *hpcv1.Status) bool { status = latest; return false }); err != nil {
			return err
		}
		// Only the head daemon's own answer has a revision. Any other would be a part of the cluster, passed off as the whole.
		if status.GetRevision() == 0 {
			return cmp.Or(status.Unready(), errors.New("run this on the head, or where 'up' was"))
		}
		all := newInventory(status, *kubespray, settings.meansThisMachine())
		if !settings.meansThisMachine() {
			err = settings.withCluster(func(cluster *provision.Cluster) error {
				config, err := cluster.SSHConfig(command.Context())
				all.Vars = throughHead(cluster.Name, config)
				return err
			})
		}
		if err != nil {
			return err
		}
		encoder := yaml.NewEncoder(command.OutOrStdout())
		encoder.SetIndent(2)
		return encoder.Encode(map[string]*inventoryGroup{"all": all})
	}
	return command
}

type inventoryGroup struct {
	Vars     map[string]any             `yaml:"vars,omitempty"`
	Hosts    map[string]inventoryHost   `yaml:"hosts,omitempty"`
	Children map[string]*inventoryGroup `yaml:"children,omitempty"`
}

type inventoryHost struct {
	Reach string `yaml:"ansible_host,omitempty"`
	// Kubespray's name for the private address.
	Address string `yaml:"ip,omitempty"`
	Role    string `yaml:"hpc_role,omitempty"`
	Pool    string `yaml:"hpc_pool,omitempty"`
}

func throughHead(cluster, sshConfig string) map[string]any {
	return map[string]any{
		"ansible_user": spec.AdminUser,
		// With this tag Ansible takes braces in a path as text.
		"ansible_ssh_common_args": &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Value: "-F " + shellescape.Quote(sshConfig)},
		// Ansible shares a connection by host name, and every cluster has a head.
		"ansible_control_path_dir": "~/.ansible/cp/" + cluster,
	}
}

func newInventory(status *hpcv1.Status, kubespray, byAddress bool) *inventoryGroup {
	all := &inventoryGroup{Hosts: map[string]inventoryHost{}, Children: map[string]*inventoryGroup{}}
	group := func(name string) *inventoryGroup {
		// A group's name can hold no hyphen, and a pool's no underscore.
		name = strings.ReplaceAll(name, "-", "_")
		all.Children[name] = cmp.Or(all.Children[name], &inventoryGroup{Hosts: map[string]inventoryHost{}})
		return all.Children[name]
	}
	controlPlane := hpcv1.Role_ROLE_HEAD
	for _, pool := range status.GetPools() {
		if group("pool_" + pool.GetName()); pool.GetRole() == hpcv1.Role_ROLE_CONTROL_PLANE {
			controlPlane = pool.GetRole()
		}
	}
	for _, member := range status.GetMembers() {
		if member.GetState() == hpcv1.MemberState_MEMBER_STATE_WAITING {
			continue
		}
		name, role := member.GetHost().GetName(), member.GetRole()
		entry := inventoryHost{Address: member.GetHost().GetAddress(), Role: role.Word(), Pool: member.GetPool()}
		if byAddress {
			entry.Reach = entry.Address
		}
		// Ansible warns of a group that has a host's name.
		groups := []string{"heads"}
		if all.Hosts[name] = entry; role != hpcv1.Role_ROLE_HEAD {
			groups = []string{role.Word(), "pool_" + member.GetPool()}
		}
		if kubespray && role == controlPlane {
			groups = append(groups, "kube_control_plane", "etcd")
		} else if kubespray && role == hpcv1.Role_ROLE_COMPUTE {
			groups = append(groups, "kube_node")
		}
		for _, each := range groups {
			group(each).Hosts[name] = inventoryHost{}
		}
	}
	if kubespray {
		group("k8s_cluster").Children = map[string]*inventoryGroup{"kube_control_plane": {}, "kube_node": {}}
	}
	return all
}
