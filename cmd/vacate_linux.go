package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpcagent/agent/slurm"
)

// vacateCommand is how 'up' clears nodes before it removes them. It prints the jobs that are still in the way.
func vacateCommand() *cobra.Command {
	command := &cobra.Command{Use: "vacate NODE...", Hidden: true}
	undo := command.Flags().Bool("undo", false, "put the nodes that stay after all back in service")
	command.RunE = func(command *cobra.Command, nodes []string) error {
		if *undo {
			return slurm.Reinstate(command.Context())
		}
		jobs, err := slurm.Vacate(command.Context(), nodes)
		for _, job := range jobs {
			fmt.Fprintln(command.OutOrStdout(), job)
		}
		return err
	}
	return command
}
