package cmd

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"hpcagent/proto/login"
	"hpcagent/provision"
)

func connectCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "connect [ADDRESS FINGERPRINT]",
		Short: "Run a cloud cluster from this machine too",
		Long: "Fetch from a cluster's head all that this machine needs to run it. Your key must be listed under admins.\n" +
			"With no arguments, fetch other admins' changes to a cluster that is known here, and print the line for another machine.",
	}
	keyFile := command.Flags().StringP("identity", "i", "", "your private key, if it is not in ~/.ssh or an ssh-agent")
	command.RunE = func(command *cobra.Command, args []string) error {
		report := func(cluster *provision.Cluster) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "Connected to cluster %s. Its current file is %s\n", cluster.Name, cluster.FetchedFile())
			if cluster.File.OnCloud() {
				_, err = fmt.Fprintln(command.OutOrStdout(), invitation(cluster))
			}
			return err
		}
		if len(args) == 0 && *keyFile == "" {
			return settings.withCluster(func(cluster *provision.Cluster) error {
				if err := cluster.Refresh(command.Context()); err != nil {
					return err
				}
				return report(cluster)
			})
		}
		if len(args) != 2 || !strings.HasPrefix(args[1], "SHA256:") {
			return errors.New("give the head's address and its host key's fingerprint, SHA256:...; 'hpcagent connect' prints both on another admin's machine")
		}
		workspace, err := settings.workspace()
		if err != nil {
			return err
		}
		server := login.Server{Address: args[0], Fingerprints: args[1:]}
		if _, _, err := net.SplitHostPort(server.Address); err != nil {
			server.Address = net.JoinHostPort(strings.Trim(server.Address, "[]"), "22")
		}
		cluster, err := workspace.Connect(command.Context(), server, *keyFile)
		if err != nil {
			return err
		}
		return report(cluster)
	}
	return command
}

func invitation(cluster *provision.Cluster) string {
	return "Another admin or machine joins in with: hpcagent connect " + cluster.Invitation()
}
