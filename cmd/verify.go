package cmd

import "github.com/spf13/cobra"

func verifyCommand(settings settings) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Prove the cluster with an MPI job",
		Long: "Compile an MPI program as the first user, run it through Slurm on every CPU of each pool, and check its output.\n" +
			"It waits up to two minutes for nodes that other jobs hold.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if settings.clusterName() == "" && inCluster() {
				return verifyHere(command.Context(), command.OutOrStdout())
			}
			cluster, err := settings.cluster()
			if err != nil {
				return err
			}
			return cluster.Verify(command.Context(), command.OutOrStdout())
		},
	}
}
