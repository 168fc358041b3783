package cmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"hpcagent/proto/spec"
)

func sshCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:     "ssh [NODE] [-- COMMAND]",
		Short:   "Log in to the head or a node",
		Long:    "Log in as the cluster's first user, to the head unless a node is named or the head leaves logins to login nodes.\nAs with ssh, a COMMAND is read by the shell on the other side.",
		Example: "  hpcagent ssh\n  hpcagent ssh -- srun -N2 hostname\n  hpcagent ssh compute-001 --admin -- sudo journalctl -u slurmd",
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if cluster, err := settings.cluster(); err == nil && len(args) == 0 {
				for _, machine := range cluster.Machines() {
					names = append(names, machine.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	}
	adminFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		machine, remote := args, []string(nil)
		if dash := command.ArgsLenAtDash(); dash >= 0 {
			machine, remote = args[:dash], args[dash:]
		}
		switch len(machine) {
		case 0:
			machine = []string{defaultMachine(command, settings)}
		case 1:
		default:
			return errors.New("put -- before the command, as in: hpcagent ssh -- sinfo")
		}
		options := []string{"--"}
		if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
			options = []string{"-t", "-o", "LogLevel=ERROR", "--"}
		}
		return becomeOpenSSH(command, settings, "ssh", machine, slices.Concat(options, machine, remote))
	}
	return command
}

func adminFlag(command *cobra.Command) {
	command.Flags().Bool("admin", false, "use the management account, which has sudo")
}

func defaultMachine(command *cobra.Command, settings settings) string {
	cluster, err := settings.cluster()
	if err != nil {
		return spec.HeadName // The error comes up again, and is reported then.
	}
	admin, _ := command.Flags().GetBool("admin")
	return cluster.DefaultMachine(command.Context(), admin)
}

// becomeOpenSSH replaces this process, so that terminal, signals and exit status are all OpenSSH's.
func becomeOpenSSH(command *cobra.Command, settings settings, program string, machines, args []string) error {
	cluster, err := settings.cluster()
	if err != nil {
		return err
	}
	config, err := cluster.SSHConfig(command.Context(), machines...)
	cluster.Close()
	if err != nil {
		return err
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return fmt.Errorf("%w; install OpenSSH's client", err)
	}
	options := []string{program, "-F", config}
	if admin, _ := command.Flags().GetBool("admin"); admin {
		options = append(options, "-o", "User="+spec.AdminUser)
	}
	return syscall.Exec(path, append(options, args...), os.Environ())
}
