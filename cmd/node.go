package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"hpcagent/provision"
)

func nodeCommand(settings settings) *cobra.Command {
	command := group("node", "Drain, resume, remove or replace nodes")
	drain := &cobra.Command{
		Use: "drain NODE...", Short: "Keep new jobs off nodes; those that run go on", Args: cobra.MinimumNArgs(1), RunE: onHead(settings, drainHere),
	}
	drain.Flags().String("reason", "drained", "what sinfo shows")
	resume := &cobra.Command{Use: "resume NODE...", Short: "Put drained nodes back in service", Args: cobra.MinimumNArgs(1), RunE: onHead(settings, resumeHere)}
	remove := &cobra.Command{
		Use:   "remove NODE...",
		Short: "Take nodes out of the cluster, after their jobs",
		Long:  "A machine that 'up' made is deleted. One that you already had keeps the munge key, so that key is then replaced.",
		Args:  cobra.MinimumNArgs(1),
	}
	replace := &cobra.Command{
		Use:   "replace NODE",
		Short: "Give a node, or one of several heads, a new machine",
		Long:  "A machine that 'up' made is made anew. One that you already had is removed, and a token for the next is printed.",
		Args:  cobra.ExactArgs(1),
	}
	changesMachines(settings, remove, removeHere, (*provision.Cluster).RemoveNodes)
	changesMachines(settings, replace, replaceHere, (*provision.Cluster).ReplaceNodes)
	command.AddCommand(drain, resume, remove, replace)
	return command
}

type machineChange func(*provision.Cluster, context.Context, []string, func(provision.Plan) error, provision.Progress) (proof string, err error)

func changesMachines(settings settings, command *cobra.Command, here func(*cobra.Command, []string) error, change machineChange) {
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	command.Flags().Bool("gone", false, "on a head: the machine and its disk no longer exist, so wait for no job, keep the munge key, and do without its vote")
	command.RunE = func(command *cobra.Command, nodes []string) error {
		if settings.meansThisMachine() {
			return here(command, nodes)
		}
		return settings.withCluster(func(cluster *provision.Cluster) error {
			return changeCluster(command, cluster, *yes, func(approve func(provision.Plan) error, progress provision.Progress) (string, error) {
				return change(cluster, command.Context(), nodes, approve, progress)
			})
		})
	}
}

// changeCluster is 'up' for a cluster's own file.
func changeCluster(command *cobra.Command, cluster *provision.Cluster, yes bool, change func(func(provision.Plan) error, provision.Progress) (string, error)) error {
	progress := newProgress(command.ErrOrStderr())
	proof, err := change(func(plan provision.Plan) error { return approvePlan(command, cluster.Source(), plan, yes) }, progress)
	timings := progress.finish()
	if err == nil {
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s\nCluster %s is ready after %s.\n", printable(proof), cluster.Name, timings)
	}
	return err
}
