package main

import (
	"context"
	"fmt"

	"hpcagent/e2e/lab"
)

// Each with the nearest that an admin would otherwise run. $n counts the rounds.
var everyday = [][3]string{
	{"status", "hpcagent status", "sinfo"},
	{"logs", "hpcagent logs compute-001", "journalctl -n 100"},
	{"audit", "hpcagent audit", "journalctl -n 100"},
	{"drain", "hpcagent node drain compute-001; hpcagent node resume compute-001",
		"scontrol update node=compute-001 state=drain reason=bench; scontrol update node=compute-001 state=resume"},
	{"doctor", "hpcagent doctor || true", "srun -N2 true"},
	{"verify", "hpcagent verify", "srun -N$(sinfo -ho %D) true"},
	{"backup", "HPCAGENT_BACKUP_PASSPHRASE=only-for-timing hpcagent backup /tmp/backup-$n", "tar -czf /tmp/state.tgz /var/lib/hpcagent/head /var/spool/hpcagent"},
	{"certs", "hpcagent rotate certs", "systemctl restart hpcagent-headd"},
}

func commandsOn(count int) func(context.Context, string, string) error {
	return func(ctx context.Context, name, binary string) error {
		return onFormedCluster(ctx, binary, count, func(hosts *lab.Lab) error {
			onHead := func(script string) func(int) (string, error) {
				return func(round int) (string, error) {
					return hosts.Hosts[0].Run(ctx, fmt.Sprintf("n=%d; %s", round, script))
				}
			}
			for _, command := range everyday {
				ours, plain, err := alternate(3, onHead(command[1]), onHead(command[2]))
				if err != nil {
					return fmt.Errorf("%s: %w", command[0], err)
				}
				report(name+"-"+command[0], ours, plain)
			}
			return nil
		})
	}
}
