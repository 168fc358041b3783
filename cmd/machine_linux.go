package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"hpcagent/agent"
	"hpcagent/agent/host"
	"hpcagent/agent/link"
	"hpcagent/agent/slurm/proof"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// addMachineCommands adds what runs on a machine that is in a cluster, or is about to be.
func addMachineCommands(root *cobra.Command) {
	const existing, daemons = "existing", "daemons"
	root.AddGroup(&cobra.Group{ID: existing, Title: "Machines that you already have:"}, &cobra.Group{ID: daemons, Title: "Run by systemd:"})
	addTo(root, existing, initCommand(), tokenCommand(), joinCommand(), applyCommand())
	addTo(root, daemons, agentCommand(), headdCommand())
	root.AddCommand(vacateCommand(), shareFilesCommand(), mungeRelayCommand(), powerCommand())
}

func inCluster() bool { return agent.Installed() }

// isHead goes by the identity where it can be read, as a removed head may join again as a node.
func isHead() bool {
	if identity, _ := (agent.State{}).Identity(); identity.GetName() != "" {
		return agent.IsHead(identity)
	}
	return host.Host{}.Exists(hpcv1.HeadState)
}

func requireRoot(command string) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("'hpcagent %s' needs root on this machine; run it with sudo", command)
	}
	return nil
}

func requireHead(command string) error {
	if !isHead() {
		return fmt.Errorf("this machine is not a head; run 'hpcagent %s' there, or make it one with 'hpcagent init'", command)
	}
	return requireRoot(command)
}

// withHeadDaemon runs use on a connection to the daemon on this machine.
func withHeadDaemon(command string, use func(*grpc.ClientConn) error) error {
	if err := requireHead(command); err != nil {
		return err
	}
	if _, err := os.Stat(hpcv1.AdminSocket); err != nil {
		return errHeadDaemonDown
	}
	connection, err := link.DialAdmin(hpcv1.AdminSocket)
	if err != nil {
		return err
	}
	defer connection.Close()
	return hpcv1.Plain(use(connection))
}

var errHeadDaemonDown = errors.New("the head daemon is not running; see 'systemctl status " + agent.HeadUnit + "'")

func watchHeadDaemon(ctx context.Context, command string, see func(*hpcv1.Status) bool) error {
	return withHeadDaemon(command, func(connection *grpc.ClientConn) error { return hpcv1.WatchStatus(ctx, connection, see) })
}

func machineStatusSource(watch bool) statusSource {
	switch {
	case isHead():
		return watchFromHead
	case watch:
		return agent.WatchStatus
	}
	return func(_ context.Context, see func(*hpcv1.Status) bool) error {
		status, err := agent.ReadStatus()
		if err == nil {
			see(status)
		}
		return err
	}
}

// watchFromHead shows a head daemon that is down as a state, and waits for it to return.
func watchFromHead(ctx context.Context, see func(*hpcv1.Status) bool) error {
	if err := requireRoot("status"); err != nil {
		return err
	}
	for {
		err := watchHeadDaemon(ctx, "status", see)
		if err == nil || ctx.Err() != nil {
			return err
		}
		self, _ := agent.State{}.Identity()
		head := &hpcv1.Member{Host: &hpcv1.Host{Name: cmp.Or(self.GetName(), spec.HeadName)}, State: hpcv1.MemberState_MEMBER_STATE_OFFLINE, Reason: err.Error()}
		if !see(&hpcv1.Status{Members: []*hpcv1.Member{head}}) {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func verifyHere(command *cobra.Command, _ []string) error {
	ctx := command.Context()
	// Right after 'init' or 'join' a last report may still be on its way, so machines that are not failing get a moment.
	const settleTime = 30 * time.Second
	settling, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	var status *hpcv1.Status
	err := watchHeadDaemon(settling, "verify", func(latest *hpcv1.Status) bool {
		status = latest
		scales := slices.ContainsFunc(status.GetPools(), func(pool *hpcv1.Pool) bool { return pool.GetScaling() != nil })
		return status.Describe(hpcv1.MemberState_MEMBER_STATE_CONFIGURING) != nil || scales && !status.GetFleet().GetAttended()
	})
	if status == nil {
		return err
	}
	if unready := status.DropLostHeads().Unready(); unready != nil {
		return fmt.Errorf("the cluster is not ready:\n%w", unready)
	}
	if err = proof.Run(ctx, status, isSet(command, "idle"), command.OutOrStdout()); err != nil {
		// Slurm says only that nodes have failed.
		_ = watchHeadDaemon(ctx, "verify", func(latest *hpcv1.Status) bool {
			for _, note := range latest.ScalingNotes() {
				err = errors.Join(err, errors.New(note))
			}
			return false
		})
	}
	return err
}

func rotateHere(ctx context.Context, kind hpcv1.CredentialKind) (place string, err error) {
	err = withHeadDaemon("rotate", func(connection *grpc.ClientConn) error {
		response, err := hpcv1.NewAdminServiceClient(connection).Rotate(ctx, &hpcv1.RotateRequest{Kind: kind, Actor: localActor()})
		place = response.GetPlace()
		return err
	})
	return place, err
}

func auditHere(ctx context.Context) (log *hpcv1.ReadAuditResponse, err error) {
	err = withHeadDaemon("audit", func(connection *grpc.ClientConn) error {
		log, err = hpcv1.NewAdminServiceClient(connection).ReadAudit(ctx, &hpcv1.ReadAuditRequest{})
		return err
	})
	return log, err
}
