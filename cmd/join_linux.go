package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hpcagent/agent"
	"hpcagent/agent/host"
	"hpcagent/packaging"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

func joinCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "join TOKEN",
		Short: "Make this machine a node",
		Long: "Make this machine a node, and return when it is ready for jobs. It gets the host name that the head chooses.\n" +
			"With - for TOKEN it is read from standard input, where other users cannot see it.",
		Example: "  ssh HEAD sudo hpcagent token | sudo hpcagent join -",
		Args:    cobra.ExactArgs(1),
	}
	noWait := command.Flags().Bool("no-wait", false, "return once the head has accepted the token")
	timeout := command.Flags().Duration("timeout", 30*time.Minute, "how long to wait for the node to be ready")
	command.RunE = func(command *cobra.Command, args []string) error {
		token, err := readToken(command, args[0])
		if err != nil {
			return err
		}
		var last string
		say := func(text string) {
			if text != last {
				fmt.Fprintln(command.ErrOrStderr(), "hpcagent:", printable(text))
			}
			last = text
		}
		identity, err := becomeNode(command.Context(), token, say)
		if err != nil {
			return err
		}
		say("joined as " + identity.GetName())
		if *noWait {
			return nil
		}
		if err := awaitReady(command.Context(), *timeout, say); err != nil {
			return fmt.Errorf("%s: %w\nThe agent keeps trying; follow it with 'hpcagent status'", identity.GetName(), err)
		}
		if agent.IsHead(identity) {
			if err := awaitVote(command.Context(), identity.GetName()); err != nil {
				return err
			}
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), identity.GetName(), "is ready.")
		return err
	}
	return command
}

func readToken(command *cobra.Command, arg string) (trust.Token, error) {
	if arg != "-" {
		return trust.ParseToken(arg)
	}
	text, err := io.ReadAll(io.LimitReader(command.InOrStdin(), trust.MaxTokenSize+1))
	if err != nil {
		return trust.Token{}, err
	}
	return trust.ParseToken(string(text))
}

func becomeNode(ctx context.Context, token trust.Token, say func(string)) (*hpcv1.Identity, error) {
	if err := requireRoot("join"); err != nil {
		return nil, err
	}
	var state agent.State
	systemd := &host.Systemd{}
	// Before the token is spent on a machine that cannot run the agent.
	if err := systemd.Check(); err != nil {
		return nil, err
	}
	identity, err := state.Join(ctx, token, func(cause error) { say("waiting: " + cause.Error()) })
	if err != nil {
		return nil, err
	}
	if err := agent.InstallBinary(state.Host); err != nil {
		return nil, err
	}
	if agent.IsHead(identity) {
		if err := agent.StartUnit(ctx, systemd, packaging.Units(), agent.HeadUnit); err != nil {
			return nil, err
		}
	}
	// An agent that has failed before starts afresh, so that this run reports today's outcome.
	if status, err := agent.ReadStatus(); err == nil && status.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED) != nil {
		return identity, systemd.Restart(ctx, agent.AgentUnit)
	}
	return identity, agent.StartUnit(ctx, systemd, packaging.Units(), agent.AgentUnit)
}

func awaitReady(ctx context.Context, timeout time.Duration, say func(string)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var self *hpcv1.Member
	err := agent.WatchStatus(ctx, func(status *hpcv1.Status) bool {
		if self = status.GetMembers()[0]; self.GetState() == hpcv1.MemberState_MEMBER_STATE_CONFIGURING && isNews(self) {
			say(self.GetReason())
		}
		return !status.Ready() && self.GetState() != hpcv1.MemberState_MEMBER_STATE_FAILED
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("not ready after %v: %s", timeout, self.GetReason())
	case err == nil && self.GetState() == hpcv1.MemberState_MEMBER_STATE_FAILED:
		return errors.New(self.GetReason())
	}
	return err
}

// awaitVote returns once the leader counts on this head.
func awaitVote(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New(name+" has not caught up with the other heads; see 'hpcagent status'"))
	defer cancel()
	return watchFromHead(ctx, func(status *hpcv1.Status) bool {
		return !slices.ContainsFunc(status.GetMembers(), func(member *hpcv1.Member) bool {
			return member.GetHost().GetName() == name && member.GetState() == hpcv1.MemberState_MEMBER_STATE_READY
		})
	})
}
