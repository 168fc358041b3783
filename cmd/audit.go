package cmd

import (
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"hpcagent/proto/hpcv1"
	"hpcagent/provision"
)

func auditCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "audit",
		Short: "Show who changed the cluster file, the admins and the credentials",
		Args:  cobra.NoArgs,
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object a line")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		var log *hpcv1.ReadAuditResponse
		if settings.meansThisMachine() {
			log, err = auditHere(command.Context())
		} else {
			err = settings.withCluster(func(cluster *provision.Cluster) error {
				log, err = cluster.Audit(command.Context())
				return err
			})
		}
		rows := [][]string{{"TIME", "WHO", "WHAT"}}
		for _, record := range log.GetRecords() {
			when := record.GetTime().AsTime().Format(time.RFC3339)
			if rows = append(rows, []string{when, record.GetActor(), record.GetEvent()}); *asJSON && err == nil {
				err = json.NewEncoder(command.OutOrStdout()).Encode(map[string]string{"time": when, "actor": record.GetActor(), "event": record.GetEvent()})
			}
		}
		if err != nil || *asJSON {
			return err
		}
		return printTable(command.OutOrStdout(), rows)
	}
	return command
}
