package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"hpcagent/proto/spec"
	"hpcagent/provision"
)

func upCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "up [-f FILE]",
		Short: "Create a cluster, or bring it back, and prove it with an MPI job",
		Long: "Create the cluster in FILE, and return once an ordinary user's MPI job has run across its nodes.\n" +
			"With no file, bring back the cluster that exists, or else make one head and two nodes on local VMs.\n" +
			"It is safe to interrupt, and to run again.",
		Args: cobra.NoArgs,
	}
	path := fileFlag(command, false)
	dryRun := command.Flags().Bool("dry-run", false, "show what would be done, and do nothing")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask before changing a cluster that exists")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cluster, source, err := chooseSource(command, settings, *path)
		if err != nil {
			return err
		}
		plan, err := cluster.Plan(source)
		if err != nil {
			return err
		}
		if *dryRun {
			return printPlan(command.OutOrStdout(), cluster.Name, plan)
		}
		if err := printPlan(command.ErrOrStderr(), cluster.Name, plan); err != nil {
			return err
		}
		if plan.Change && !*yes {
			if err := confirm(command, "give the running cluster "+cluster.Name+" a changed file"); err != nil {
				return err
			}
		}
		progress := newProgress(command.ErrOrStderr())
		proof, err := cluster.Up(command.Context(), source, progress)
		timings := progress.finish()
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s\nCluster %s is ready after %s.\nLog in as %s with: hpcagent ssh%s\n",
			printable(proof), cluster.Name, timings, source.File.Users[0].Name, clusterOption(settings, cluster))
		return err
	}
	return command
}

func chooseSource(command *cobra.Command, settings settings, path string) (*provision.Cluster, provision.Source, error) {
	workspace, err := settings.workspace()
	if err != nil {
		return nil, provision.Source{}, err
	}
	name := settings.clusterName()
	if path == "" {
		return defaultSource(workspace, name)
	}
	source, err := readSource(command, path)
	if err != nil {
		return nil, source, err
	}
	if command.Flags().Changed("cluster") && name != source.File.Name {
		return nil, source, fmt.Errorf("--cluster says %s, but the file is for %s", name, source.File.Name)
	}
	cluster, err := workspace.Open(source.File.Name)
	return cluster, source, err
}

// defaultSource is the file that a cluster last came up with, or for a new one the smallest there is.
func defaultSource(workspace provision.Workspace, name string) (*provision.Cluster, provision.Source, error) {
	if name == "" {
		switch only, err := workspace.Choose(""); {
		case err == nil:
			return only, only.Source(), nil
		case !errors.Is(err, provision.ErrNoCluster):
			return nil, provision.Source{}, err
		}
	}
	text := fmt.Sprintf("version: %d\nname: %q\nprovider: {type: local}\n", spec.Version, cmp.Or(name, spec.DefaultName))
	source, err := provision.NewSource("--cluster", []byte(text))
	if err != nil {
		return nil, source, err
	}
	cluster, err := workspace.Open(source.File.Name)
	if cluster.File != nil {
		source = cluster.Source()
	}
	return cluster, source, err
}

func printPlan(out io.Writer, name string, plan provision.Plan) error {
	action := "exists; its machines will be started if they are off, and checked"
	switch {
	case plan.KeptHomes:
		action = "will be created, with the homes that were kept"
	case plan.Create:
		action = "will be created"
	case plan.Change:
		action = "keeps its machines and gets the changed file"
	}
	fmt.Fprintf(out, "Cluster %s %s:\n", name, action)
	var rows [][]string
	for _, machine := range plan.Machines {
		size, stated := spec.LocalSize(machine.Flavor)
		flavor := size.String()
		if !stated && machine.Flavor != "" {
			flavor += ", in place of " + machine.Flavor
		}
		rows = append(rows, []string{"  " + machine.Name, machine.Address.String(), flavor})
	}
	return printTable(out, rows)
}

// clusterOption is what a command needs to mean this cluster.
func clusterOption(settings settings, cluster *provision.Cluster) string {
	workspace, _ := settings.workspace()
	if names, _ := workspace.Names(); len(names) > 1 {
		return " --cluster " + cluster.Name
	}
	return ""
}
