package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/proto/hpcv1"
)

func tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "token",
		Short:   "On the head: print a token that lets one node join",
		Example: "  sudo hpcagent token | ssh NODE sudo hpcagent join -",
		Args:    cobra.NoArgs,
	}
	pool := command.Flags().String("pool", "", "the pool that the node will be in, if there are several")
	forHead := command.Flags().Bool("head", false, "the machine will be a further head, if head.count has room")
	command.MarkFlagsMutuallyExclusive("pool", "head")
	lifetime := command.Flags().Duration("ttl", time.Hour, "how long the token is good for")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return withHeadDaemon("token", func(connection *grpc.ClientConn) error {
			request := &hpcv1.CreateTokenRequest{Pool: *pool, ForHead: *forHead, Lifetime: durationpb.New(*lifetime)}
			response, err := hpcv1.NewAdminServiceClient(connection).CreateToken(command.Context(), request)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), response.GetToken())
			}
			return err
		})
	}
	return command
}
