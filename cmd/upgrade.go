package cmd

import (
	"bytes"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"hpcagent/provision"
)

func upgradeCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Roll this hpcagent out to the cluster, or with --os update its systems",
		Long: "Give the cluster this hpcagent: one node first, then the others, then the head. A machine on which it does not come up goes back.\n" +
			"With --os, update the head's packages, and then drain, update, reboot and prove the nodes in batches.",
		Args: cobra.NoArgs,
	}
	systems := command.Flags().Bool("os", false, "update the machines' packages, and reboot the nodes")
	command.Flags().Int("batch", 0, "with --os, how many nodes at a time (default a tenth)")
	path := command.Flags().String("binary", "", "a build for Linux and the head's architecture, in place of this one")
	command.MarkFlagsMutuallyExclusive("os", "binary")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case command.Flags().Changed("batch") && !*systems:
			return errors.New("--batch goes with --os")
		case *systems:
			return onHead(settings, updateSystemsHere)(command, nil)
		case settings.meansThisMachine():
			return upgradeHere(command, *path)
		}
		return settings.withCluster(func(cluster *provision.Cluster) error {
			binary, err := cluster.GuestBinary()
			if *path != "" {
				binary, err = os.ReadFile(*path)
			}
			if err = errors.Join(err, command.Flags().Set("binary", "-")); err != nil {
				return err
			}
			return forward(command, cluster, bytes.NewReader(binary), nil)
		})
	}
	return command
}
