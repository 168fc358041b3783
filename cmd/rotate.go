package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hpcagent/headd/credentials"
	"hpcagent/proto/hpcv1"
	"hpcagent/provision"
)

func rotateCommand(settings settings) *cobra.Command {
	command := group("rotate", "Replace a key or the password while jobs run")
	munge := &cobra.Command{
		Use:   "munge",
		Short: "Replace the munge key",
		Long:  "Give all machines the next key, switch at one instant, and go back unless Slurm then takes it from every node.",
		Args:  cobra.NoArgs,
		RunE:  onHead(settings, rotateMungeHere),
	}
	munge.Flags().Bool("force", false, "go ahead though a node that would miss the switch runs a job, which is then lost")
	command.AddCommand(munge,
		&cobra.Command{Use: "certs", Short: "Replace the certificate authority", Args: cobra.NoArgs, RunE: onHead(settings, rotateCertsHere)},
		rotateCredentialCommand(settings, "password", "Replace the first user's password", credentials.Password),
		rotateCredentialCommand(settings, "ssh-key", "Replace the management key", credentials.SSHKey))
	return command
}

// group is a command that only has others. Unlike cobra's own, it fails when none of them is named.
func group(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, RunE: func(command *cobra.Command, _ []string) error {
		var names []string
		for _, each := range command.Commands() {
			names = append(names, each.Name())
		}
		return fmt.Errorf("'%s' must be followed by one of: %s", name, strings.Join(names, ", "))
	}}
}

func rotateCredentialCommand(settings settings, name, short string, kind hpcv1.CredentialKind) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Long: "Make a new credential, store it, put it into effect, and log in with it. Then the old one stops working.\n" +
			"No machine is restarted. If it is cut short, the store still holds one that works, and running it again finishes it.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			var place string
			if settings.meansThisMachine() {
				place, err = rotateHere(command.Context(), kind)
			} else {
				err = settings.withCluster(func(cluster *provision.Cluster) error {
					place, err = cluster.Rotate(command.Context(), kind)
					return err
				})
			}
			if err == nil {
				_, err = fmt.Fprintf(command.OutOrStdout(), "The new %s logs in, and the old one does not. It is in %s.\n", name, place)
			}
			return err
		},
	}
}
