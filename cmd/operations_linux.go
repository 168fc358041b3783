package cmd

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"hpcagent/agent/operate"
	"hpcagent/agent/slurm"
	"hpcagent/proto/backup"
	"hpcagent/proto/spec"
	"hpcagent/provision"
)

// operating runs do on this machine, which must be the head, and prints its result.
func operating(command *cobra.Command, do func(context.Context, *operate.Operator) (string, error)) error {
	if err := requireHead(command.CommandPath()[len("hpcagent "):]); err != nil {
		return err
	}
	// The work goes on if the SSH connection that asked for it ends.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	operator, err := operate.Open(localActor(), sayTo(command))
	if err != nil {
		return err
	}
	defer operator.Close()
	result, err := do(command.Context(), operator)
	if err == nil && result != "" {
		_, err = fmt.Fprintln(command.OutOrStdout(), result)
	}
	return err
}

func isSet(command *cobra.Command, flag string) bool {
	set, _ := command.Flags().GetBool(flag)
	return set
}

func rotateMungeHere(command *cobra.Command, _ []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
		return o.RotateMunge(ctx, isSet(command, "force"))
	})
}

func rotateCertsHere(command *cobra.Command, _ []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.RotateCerts(ctx) })
}

func drainHere(command *cobra.Command, nodes []string) error {
	reason, _ := command.Flags().GetString("reason")
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.Drain(ctx, nodes, reason) })
}

func resumeHere(command *cobra.Command, nodes []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.Resume(ctx, nodes) })
}

func confirmRemoval(command *cobra.Command, nodes []string) error {
	if isSet(command, "yes") {
		return nil
	}
	return confirm(command, "take "+spec.Few(nodes)+" out of the cluster for good")
}

func removeHere(command *cobra.Command, nodes []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
		return o.Remove(ctx, nodes, isSet(command, "gone"), func() error { return confirmRemoval(command, nodes) })
	})
}

func replaceHere(command *cobra.Command, nodes []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
		return o.Replace(ctx, nodes[0], isSet(command, "gone"), func() error { return confirmRemoval(command, nodes) })
	})
}

func updateSystemsHere(command *cobra.Command, _ []string) error {
	batch, _ := command.Flags().GetInt("batch")
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.UpdateSystems(ctx, batch) })
}

func upgradeHere(command *cobra.Command, path string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
		paths, err := provision.LinuxBinaries()
		if path != "" {
			paths = map[string]string{runtime.GOARCH: path}
		}
		binaries := map[string][]byte{}
		for arch, path := range paths {
			var readErr error
			if path == buildsOnStdin {
				readErr = gob.NewDecoder(command.InOrStdin()).Decode(&binaries)
			} else {
				binaries[arch], readErr = os.ReadFile(path)
			}
			err = errors.Join(err, readErr)
		}
		if err != nil {
			return "", err
		}
		return o.Upgrade(ctx, binaries)
	})
}

func backupHere(command *cobra.Command) (made *backup.Backup, err error) {
	err = operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
		made, err = o.Backup(ctx)
		return "", err
	})
	return made, err
}

func scheduledBackupHere(command *cobra.Command, _ []string) error {
	return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return o.BackUpOnSchedule(ctx) })
}

// vacateCommand is how 'up' clears nodes before it changes or removes them. Their names are on stdin, as they can be too many for a command line.
func vacateCommand() *cobra.Command {
	command := &cobra.Command{Use: "vacate", Hidden: true, Args: cobra.NoArgs}
	undo := command.Flags().Bool("undo", false, "put all such nodes back in service, and those that a restored queue holds for nothing")
	dismiss := command.Flags().Bool("dismiss", false, "they are heads, whose machines are about to be deleted")
	retire := command.Flags().Bool("retire", false, "have their machines deleted too")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *undo {
			return errors.Join(slurm.Reinstate(command.Context()), slurm.CancelOrphans(command.Context()))
		}
		names, err := io.ReadAll(command.InOrStdin())
		if err != nil {
			return err
		}
		clearOut := (*operate.Operator).Vacate
		if *retire {
			clearOut = (*operate.Operator).Retire
		}
		return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) {
			if *dismiss {
				return "", o.Dismiss(ctx, strings.Fields(string(names)))
			}
			return "", clearOut(o, ctx, strings.Fields(string(names)))
		})
	}
	return command
}

// shareFilesCommand gives the other heads what 'up' has just left on this one.
func shareFilesCommand() *cobra.Command {
	return &cobra.Command{Use: "share-files", Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return operating(command, func(ctx context.Context, o *operate.Operator) (string, error) { return "", o.ShareFiles(ctx) })
	}}
}
