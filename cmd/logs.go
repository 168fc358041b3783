package cmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"hpcagent/proto/hpcv1"
)

func logsCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:     "logs NODE",
		Short:   "Show a machine's log of hpcagent, Slurm and munge",
		Long:    "Show the end of a machine's log of hpcagent, Slurm and munge. If its agent is not connected, show its console.",
		Example: "  hpcagent logs compute-001\n  hpcagent logs head -n 500",
		Args:    cobra.ExactArgs(1),
	}
	lines := command.Flags().Uint32P("lines", "n", 100, "how many lines, up to 1000 or 60 KiB")
	command.RunE = func(command *cobra.Command, args []string) error {
		var text string
		err := settings.withDaemon(command, func(head *grpc.ClientConn) error {
			answer, err := hpcv1.AskOne(command.Context(), head, args[0], &hpcv1.Task{Kind: &hpcv1.Task_Logs{Logs: &hpcv1.LogsTask{Lines: *lines}}})
			if text = answer.GetLogs(); err != nil {
				return explainSilence(command, head, args[0], err)
			}
			return nil
		})
		if err != nil && !settings.meansThisMachine() {
			// The failure to find a cluster is already in err.
			if cluster, missing := settings.cluster(); missing == nil {
				var consoleErr error
				text, consoleErr = cluster.Console(command.Context(), args[0], int(*lines))
				err = errors.Join(err, consoleErr)
			}
		}
		if err != nil && text == "" {
			return err
		} else if err != nil {
			sayTo(command)("this is the console, as there is no log to be had: " + err.Error())
		}
		_, err = fmt.Fprint(command.OutOrStdout(), printable(text))
		return err
	}
	return command
}

func explainSilence(command *cobra.Command, head *grpc.ClientConn, name string, cause error) error {
	status, err := hpcv1.GetStatus(command.Context(), head)
	at := slices.IndexFunc(status.GetMembers(), func(member *hpcv1.Member) bool { return member.GetHost().GetName() == name })
	switch {
	case err != nil:
		return cause
	case at < 0:
		return fmt.Errorf("there is no machine %q now; 'hpcagent status' lists them", name)
	case status.GetMembers()[at].GetReason() == "":
		return cause
	}
	return errors.New(name + ": " + status.GetMembers()[at].GetReason() + "; its console may say more")
}
