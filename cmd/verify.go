package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpcagent/provision"
)

func verifyCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Prove the cluster with an MPI job",
		Long: "Compile an MPI program as the first user, run it through Slurm on every CPU of each pool, and check its output.\n" +
			"It waits up to two minutes for nodes that other jobs hold.",
		Args: cobra.NoArgs,
	}
	idle := command.Flags().Bool("idle", false, "leave out the nodes that are in use or drained")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if settings.meansThisMachine() {
			return verifyHere(command.Context(), *idle, command.OutOrStdout())
		}
		return settings.withCluster(func(cluster *provision.Cluster) error {
			return cluster.Verify(command.Context(), command.OutOrStdout(), fmt.Sprint("--idle=", *idle))
		})
	}
	return command
}
