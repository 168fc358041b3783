package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"hpcagent/agent"
	"hpcagent/agent/host"
	"hpcagent/packaging"
	"hpcagent/proto/hpcv1"
	"hpcagent/provision"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init -f FILE",
		Short: "Make this machine the head",
		Long: "Make this machine the head of the cluster in FILE, and return when it accepts joins.\n" +
			"Its host name becomes \"head\". Run it again to add pools, room or users.",
		Args: cobra.NoArgs,
	}
	path := fileFlag(command, true)
	seedPath := command.Flags().String("seed", "", "what 'up' decided before the head existed")
	_ = command.Flags().MarkHidden("seed")
	command.RunE = func(command *cobra.Command, _ []string) error {
		source, err := readSource(command, *path)
		if err != nil {
			return err
		}
		request, err := configureRequest(source, *seedPath)
		if err != nil {
			return err
		}
		revision, err := becomeHead(command.Context(), source, request)
		switch {
		case err != nil:
		case request.GetSeed() != nil:
			_, err = fmt.Fprintln(command.OutOrStdout(), revision)
		default:
			_, err = fmt.Fprintf(command.OutOrStdout(), "This is the head of cluster %s, at %s.\n"+
				"For each node, run 'hpcagent token' here and 'hpcagent join TOKEN' there.\n", source.File.Name, request.GetHeadPrefix())
		}
		return err
	}
	return command
}

func configureRequest(source provision.Source, seedPath string) (*hpcv1.ConfigureRequest, error) {
	request := &hpcv1.ConfigureRequest{File: source.Text}
	if seedPath == "" {
		if source.File.Provisioned() {
			return nil, errors.New("'init' is for provider none; for this file, run 'hpcagent up -f FILE'")
		}
		return request, nil
	}
	seed, err := os.ReadFile(seedPath)
	if err != nil {
		return nil, err
	}
	request.Seed = &hpcv1.Seed{}
	return request, proto.Unmarshal(seed, request.GetSeed())
}

func becomeHead(ctx context.Context, source provision.Source, request *hpcv1.ConfigureRequest) (revision uint64, err error) {
	if err := requireRoot("init"); err != nil {
		return 0, err
	}
	var state agent.State
	systemd := &host.Systemd{}
	if err := systemd.Check(); err != nil {
		return 0, err
	}
	identity, err := state.PrepareHead(ctx, source.File, request)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(state.SaveIdentity(identity), agent.InstallBinary(state.Host)); err != nil {
		return 0, err
	}
	var group errgroup.Group
	group.Go(func() error { return agent.StartUnit(ctx, systemd, packaging.Units(), agent.AgentUnit) })
	group.Go(func() error {
		if err := agent.StartUnit(ctx, systemd, packaging.Units(), agent.HeadUnit); err != nil {
			return err
		}
		return withHeadDaemon("init", func(connection *grpc.ClientConn) error {
			response, err := hpcv1.NewAdminServiceClient(connection).Configure(ctx, request)
			revision = response.GetRevision()
			return err
		})
	})
	err = group.Wait()
	return revision, err
}
