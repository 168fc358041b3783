package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpcagent/headd/credentials"
	"hpcagent/proto/hpcv1"
	"hpcagent/provision"
)

func rotateCommand(settings settings) *cobra.Command {
	kinds := map[string]hpcv1.CredentialKind{"password": credentials.Password, "ssh-key": credentials.SSHKey}
	return &cobra.Command{
		Use:   "rotate password|ssh-key",
		Short: "Replace the first user's password or the management key",
		Long: "Make a new credential, store it, put it into effect, and log in with it. Then the old one stops working.\n" +
			"No machine is restarted. If it is cut short, the store still holds one that works, and running it again finishes it.",
		ValidArgs: []string{"password", "ssh-key"},
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) != 1 || kinds[args[0]] == 0 {
				return fmt.Errorf("name what to rotate: password or ssh-key; see '%s --help'", command.CommandPath())
			}
			var place string
			if settings.meansThisMachine() {
				place, err = rotateHere(command.Context(), kinds[args[0]])
			} else {
				err = settings.withCluster(func(cluster *provision.Cluster) error {
					place, err = cluster.Rotate(command.Context(), kinds[args[0]])
					return err
				})
			}
			if err == nil {
				_, err = fmt.Fprintf(command.OutOrStdout(), "The new %s logs in, and the old one does not. It is in %s.\n", args[0], place)
			}
			return err
		},
	}
}
