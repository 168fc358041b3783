package cmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"hpcagent/agent"
	"hpcagent/agent/host"
	"hpcagent/agent/operate"
	"hpcagent/agent/slurm"
	"hpcagent/headd/credentials"
	"hpcagent/packaging"
	"hpcagent/proto/backup"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
	"hpcagent/provision"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init -f FILE",
		Short: "Make this machine the head",
		Long: "Make this machine the head of the cluster in FILE, and return when it accepts joins.\n" +
			"Its host name becomes \"head\". To change the cluster later, use 'apply'.",
		Args: cobra.NoArgs,
	}
	path := fileFlag(command, true)
	seedPath := command.Flags().String("seed", "", "what 'up' decided before the head existed")
	restorePath := command.Flags().String("restore", "", "a backup that 'restore' has opened on an admin's machine")
	_, _ = command.Flags().MarkHidden("seed"), command.Flags().MarkHidden("restore")
	command.RunE = func(command *cobra.Command, _ []string) error {
		source, err := readSource(command, *path)
		if err != nil {
			return err
		}
		if *seedPath == "" && source.File.Provisioned() {
			return errors.New("'init' is for provider none; for this file, run 'hpcagent up -f FILE'")
		}
		request, err := configureRequest(source, *seedPath)
		if err != nil {
			return err
		}
		var from *backup.Backup
		if *restorePath != "" {
			plain, _ := os.ReadFile(*restorePath) // what is missing reads as damaged
			if from, err = backup.ReadPlain(bytes.NewReader(plain)); err != nil {
				return err
			}
		}
		response, err := becomeHead(command.Context(), source, request, from)
		switch {
		case err != nil:
		case request.GetSeed() != nil:
			_, err = fmt.Fprintln(command.OutOrStdout(), protojson.Format(response))
		default:
			_, err = fmt.Fprintf(command.OutOrStdout(), "This is the head of cluster %s, at %s.\n"+
				"For each node, run 'hpcagent token' here and 'hpcagent join TOKEN' there.\n", source.File.Name, request.GetHeadPrefix())
			if source.File.HasStandbys() {
				_, err = fmt.Fprintln(command.OutOrStdout(), "For each further head, do the same with 'hpcagent token --head'.")
			}
			if place := response.GetPasswordPlace(); place != "" {
				_, err = fmt.Fprintf(command.OutOrStdout(), "The password of %s is in %s\n", source.File.Users[0].Name, place)
			}
		}
		return err
	}
	return command
}

func configureRequest(source provision.Source, seedPath string) (request *hpcv1.ConfigureRequest, err error) {
	request = &hpcv1.ConfigureRequest{File: source.Text, Actor: localActor(), Passwords: spec.PasswordsFrom(os.Getenv)}
	switch {
	case seedPath != "":
		seed, err := os.ReadFile(seedPath)
		if err != nil {
			return nil, err
		}
		return request, proto.UnmarshalOptions{Merge: true}.Unmarshal(seed, request)
	case source.File.Vault != nil && source.File.HeadKeepsCredentials():
		// The head keeps this login, so it is never the admin's own by accident. One that it already has stays.
		request.VaultLogin, err = credentials.LoginFrom(os.Getenv, credentials.HeadLogin)
		if errors.Is(err, credentials.ErrNoLogin) && isHead() {
			err = nil
		}
	}
	return request, err
}

func restoreHere(command *cobra.Command, source provision.Source, from *backup.Backup) error {
	if _, err := becomeHead(command.Context(), source, &hpcv1.ConfigureRequest{File: source.Text, Actor: localActor()}, from); err != nil {
		return err
	}
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.Release(ctx) })
}

// becomeHead starts from a backup, unless that is nil.
func becomeHead(ctx context.Context, source provision.Source, request *hpcv1.ConfigureRequest, from *backup.Backup) (response *hpcv1.ConfigureResponse, err error) {
	if err := requireRoot("init"); err != nil {
		return nil, err
	}
	var state agent.State
	systemd := &host.Systemd{}
	if err := systemd.Check(); err != nil {
		return nil, err
	}
	identity, err := state.PrepareHead(ctx, source.File, request)
	if err != nil {
		return nil, err
	}
	if err := slurm.TrySettings(ctx, source.File.Slurm.Lines()); err != nil {
		return nil, err
	}
	if request.Restored = from != nil; request.GetRestored() {
		if from.HeadPrefix != request.GetHeadPrefix() {
			return nil, fmt.Errorf("the nodes look for the head at %s, but this machine is %s; give it that address", from.HeadPrefix, request.GetHeadPrefix())
		}
		if err := operate.Unpack(ctx, from, request.GetSeed() == nil); err != nil {
			return nil, err
		}
	}
	if identity, err = joinOtherHeads(ctx, state, identity, request.GetSeed()); err != nil {
		return nil, err
	}
	if err := errors.Join(state.SaveIdentity(identity), agent.InstallBinary(state.Host)); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return agent.StartUnit(ctx, systemd, packaging.Units(), agent.AgentUnit) })
	group.Go(func() error {
		if err := agent.StartUnit(ctx, systemd, packaging.Units(), agent.HeadUnit); err != nil {
			return err
		}
		return withHeadDaemon("init", func(connection *grpc.ClientConn) (err error) {
			// All machines are new, so the heads that the data disk remembers are gone.
			if seat, _ := hpcv1.ReadSeat(hpcv1.HeadState); seat != nil && len(request.GetSeed().GetEnrolmentKey()) > 0 {
				if err := goOnAlone(ctx); err != nil {
					return err
				}
			}
			response, err = hpcv1.NewAdminServiceClient(connection).Configure(ctx, request)
			return err
		})
	})
	err = group.Wait()
	return response, err
}

func goOnAlone(ctx context.Context) error {
	operator, err := operate.Open(localActor(), func(string) {})
	if err != nil {
		return err
	}
	defer operator.Close()
	return operator.ConfirmGone(ctx, spec.AllHeadNames()[1:])
}

// joinOtherHeads is for a first head that is made anew while others live. Its disk may hold the seat of the one before.
func joinOtherHeads(ctx context.Context, state agent.State, identity *hpcv1.Identity, seed *hpcv1.Seed) (*hpcv1.Identity, error) {
	if seed.GetHeadToken() == "" {
		return identity, nil
	}
	token, err := trust.ParseToken(seed.GetHeadToken())
	if seed.HeadToken = ""; err != nil {
		return nil, err
	}
	if agent.Installed() {
		if _, err := host.Run(ctx, "systemctl", "stop", agent.AgentUnit, agent.HeadUnit); err != nil {
			return nil, err
		}
	}
	if err := state.SaveIdentity(&hpcv1.Identity{}); err != nil {
		return nil, err
	}
	return state.Join(ctx, token, func(error) {})
}
