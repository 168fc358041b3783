package cmd

import (
	"io"
	"net"

	"github.com/spf13/cobra"
)

// relayCommand joins standard input and output to a socket: for the admin API over SSH, and for QEMU's way to a proxy.
func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "relay NETWORK ADDRESS",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			socket, err := new(net.Dialer).DialContext(command.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			defer socket.Close()
			ended := make(chan error, 2)
			go func() { _, err := io.Copy(socket, command.InOrStdin()); ended <- err }()
			go func() { _, err := io.Copy(command.OutOrStdout(), socket); ended <- err }()
			select {
			case err = <-ended:
			case <-command.Context().Done():
			}
			return err
		},
	}
}
