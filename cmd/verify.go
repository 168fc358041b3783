package cmd

import "github.com/spf13/cobra"

func verifyCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Prove the cluster with an MPI job",
		Long: "Compile an MPI program as the first user, run it through Slurm on every CPU of each pool, and check its output.\n" +
			"It waits up to two minutes for nodes that other jobs hold.",
		Args: cobra.NoArgs,
		RunE: onHead(settings, verifyHere),
	}
	command.Flags().Bool("idle", false, "leave out the nodes that are in use or drained")
	return command
}
