package cmd

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"hpcagent/provision"
)

// localActor is what the audit log calls whoever runs a command on a machine of the cluster.
func localActor() string {
	return cmp.Or(os.Getenv("HPCAGENT_ACTOR"), cmp.Or(os.Getenv("SUDO_USER"), "root")+" on the head")
}

func sayTo(command *cobra.Command) func(string) {
	return func(text string) { fmt.Fprintln(command.ErrOrStderr(), "hpcagent:", printable(text)) }
}

// onHead is for a command that works on the head. On an admin's machine it runs the same words there.
func onHead(settings settings, here func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if settings.meansThisMachine() {
			return here(command, args)
		}
		return settings.withCluster(func(cluster *provision.Cluster) error { return forward(command, cluster, nil, args) })
	}
}

func forward(command *cobra.Command, cluster *provision.Cluster, stdin io.Reader, args []string) error {
	words := strings.Fields(command.CommandPath())[1:]
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "cluster" {
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	var output strings.Builder
	err := cluster.OnHead(command.Context(), stdin, &output, sayTo(command), append(append(words, "--"), args...)...)
	fmt.Fprint(command.OutOrStdout(), printable(output.String()))
	return err
}
