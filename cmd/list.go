package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpcagent/provision"
)

func listCommand(settings settings) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the clusters that this machine can run",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			workspace, err := settings.workspace()
			if err != nil {
				return err
			}
			names, err := workspace.Names()
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "PROVIDER", "STATE"}}
			for _, name := range names {
				if cluster, err := workspace.Open(name); err != nil {
					rows = append(rows, []string{name, "-", err.Error()})
				} else {
					rows = append(rows, []string{name, string(cluster.File.Provider.Type), describeCluster(cluster)})
				}
			}
			return printTable(command.OutOrStdout(), rows)
		},
	}
}

func describeCluster(cluster *provision.Cluster) string {
	if len(cluster.Machines()) == 0 {
		return "down, homes kept"
	}
	if cluster.File.OnCloud() {
		return plural(len(cluster.Machines()), "machine")
	}
	return fmt.Sprintf("%d of %s running", cluster.Running(), plural(len(cluster.Machines()), "machine"))
}
