package cmd

import (
	"fmt"

	"github.com/spf13/cobra"
)

func downCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "down",
		Short: "Remove a cluster's machines, and keep its homes",
		Long:  "Remove the machines, which ends all jobs. The homes are kept, and the next 'up' reattaches them.",
		Args:  cobra.NoArgs,
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	deleteData := command.Flags().Bool("delete-data", false, "delete the homes too, and leave nothing of the cluster")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cluster, err := settings.cluster()
		if err != nil {
			return err
		}
		what := fmt.Sprintf("remove the %s of cluster %s", plural(len(cluster.Machines()), "machine"), cluster.Name)
		if *deleteData {
			what = fmt.Sprintf("delete cluster %s and its homes for good", cluster.Name)
		}
		if !*yes && (*deleteData || len(cluster.Machines()) > 0) {
			if err := confirm(command, what); err != nil {
				return err
			}
		}
		fmt.Fprintln(command.ErrOrStderr(), "Stopping the machines")
		if err := cluster.Down(command.Context(), *deleteData); err != nil {
			return err
		}
		result := fmt.Sprintf("Cluster %s is gone.", cluster.Name)
		if homes := cluster.Homes(); homes != "" {
			result = fmt.Sprintf("Cluster %s is down. Its homes are kept, and take up space, in %s.\n"+
				"'hpcagent up%s' reattaches them; 'hpcagent down --delete-data%[3]s' deletes them.", cluster.Name, homes, clusterOption(settings, cluster))
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), result)
		return err
	}
	return command
}
