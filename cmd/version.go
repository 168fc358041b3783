package cmd

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"hpcagent/proto/hpcv1"
)

// Set by the Makefile.
var version = "unversioned"

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "hpcagent %s (%s/%s, protocol %d)\n", version, runtime.GOOS, runtime.GOARCH, hpcv1.Protocol)
			return err
		},
	}
}
