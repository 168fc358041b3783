package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

var (
	// Slurm starts in spite of some mistakes, and only logs them.
	complaint = regexp.MustCompile(`(?m)\b(?:fatal|error): (.*)$`)
	// A controller with no state and no nodes, whose port is being tried, says these whatever its settings are. On a busy machine it finds the clock slow too.
	usualComplaint  = regexp.MustCompile(`(?i)state|recover|MailProg is invalid|jobs may be lost|may be lost|resolve|getaddrinfo|oom|rlimit|priority_last|Zero Bytes|pam_slurm_adopt|High latency`)
	needsAccounting = regexp.MustCompile(`(?i)^AccountingStor`)
)

// TrySettings starts a controller of its own with the admin's settings, apart from the cluster, and returns what Slurm has against them.
// Slurm has no other way to check a file. Before it is installed there is nothing to ask.
func TrySettings(ctx context.Context, settings []string) error {
	owner, noUser := host.Host{}.OwnerOf("slurm")
	if canAsk := noUser == nil && (host.Host{}).Exists(controllerProgram); !canAsk || len(settings) == 0 {
		return nil
	}
	// These need slurmdbd, which a trial must not reach.
	settings = slices.DeleteFunc(slices.Clone(settings), needsAccounting.MatchString)
	folder, err := os.MkdirTemp("/run", "hpcagent-trial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	address, err := writeTrial(ctx, folder, settings)
	if err = errors.Join(err, os.Chown(folder, owner.UID, owner.GID)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var log bytes.Buffer
	controller := host.Command(ctx, controllerProgram, "-D", "-c", "-f", filepath.Join(folder, "slurm.conf"))
	controller.Dir, controller.Stdout, controller.Stderr, controller.Cancel = folder, &log, &log, func() error { return controller.Process.Kill() }
	controller.WaitDelay = 100 * time.Millisecond
	if err := controller.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { _ = controller.Wait(); cancel(); close(ended) }()
	answered := awaitTrial(ctx, folder, address)
	cancel()
	<-ended
	return judgeTrial(log.String(), answered)
}

func writeTrial(ctx context.Context, folder string, settings []string) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address = listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	// Those of the admin's that name a file for the real controller are replaced too.
	apart := []string{"SlurmctldPort=" + port, "StateSaveLocation=" + folder, "SlurmctldPidFile=" + folder + "/pid", "SlurmctldLogFile=/dev/null"}
	facts := converge.Facts{Desired: &hpcv1.Desired{
		Cluster: "trial", Head: &hpcv1.Host{Name: "localhost", Address: "127.0.0.1"}, Pools: []*hpcv1.Pool{{Name: "trial", Count: 1, Role: hpcv1.Role_ROLE_COMPUTE}}, SlurmSettings: settings,
	}}
	files, err := configFiles(facts, plugins{Proctrack: "proctrack/linuxproc", Task: "task/none", MPI: "none"}, "")
	if err = errors.Join(err, listener.Close()); err != nil {
		return "", err
	}
	return address, os.WriteFile(filepath.Join(folder, "slurm.conf"), []byte(withSettings(files[0].Content, apart)), 0o644)
}

// awaitTrial waits for an answer, as the port opens before the scheduler's plugins are loaded.
func awaitTrial(ctx context.Context, folder, address string) bool {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if connection, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			_ = connection.Close()
			ping := host.Command(ctx, "scontrol", "show", "partition")
			ping.Env = append(ping.Env, "SLURM_CONF="+filepath.Join(folder, "slurm.conf"))
			return ping.Run() == nil
		}
	}
	return false
}

func judgeTrial(log string, answered bool) error {
	var complaints strings.Builder
	for _, found := range complaint.FindAllStringSubmatch(log, -1) {
		if strings.HasPrefix(found[0], "fatal") || !usualComplaint.MatchString(found[1]) {
			fmt.Fprintln(&complaints, found[1])
		}
	}
	switch {
	case complaints.Len() > 0:
		return fmt.Errorf("slurm.settings: Slurm rejects them: %s", host.LastLines(complaints.String()))
	case !answered:
		return fmt.Errorf("slurm.settings: slurmctld does not answer with them: %s", host.LastLines(log))
	}
	return nil
}
