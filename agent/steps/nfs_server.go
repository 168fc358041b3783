package steps

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

const (
	nfsServerUnit = "nfs-server.service"
	exportsFile   = "/etc/exports.d/hpcagent.exports"
	reexport      = "exportfs"
	liveThreads   = "/proc/fs/nfsd/threads"
)

// Exports shares /home from the head, and tells applied how many joined nodes may mount it.
func Exports(systemd *host.Systemd, applied func(joined int)) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		var err error
		if servesHome(facts) {
			err = serveHome(ctx, systemd, facts)
		} else {
			err = systemd.Host.Remove(exportsFile)
		}
		if err == nil {
			applied(len(facts.Joined))
		}
		return "", err
	}
	return converge.Step{
		Name: "exports", Needs: []string{"packages", "disk"}, Watches: []converge.Topic{converge.Joins, nfsServerUnit}, Run: run,
	}
}

func serveHome(ctx context.Context, systemd *host.Systemd, facts converge.Facts) error {
	machine, threads := systemd.Host, nfsThreads(runtime.NumCPU(), facts)
	err := machine.Write(
		host.File{Path: "/etc/nfs.conf.d/hpcagent.conf", Content: fmt.Sprintf("%s[nfsd]\nthreads=%d\n", host.Header, threads)},
		host.File{Path: exportsFile, Content: renderExports(facts), Triggers: reexport},
	)
	if err != nil {
		return err
	}
	started, err := systemd.Ensure(ctx, nfsServerUnit)
	if err != nil {
		return err
	}
	// A restart would stall every client, so a running server is changed in place.
	if running, _ := strconv.Atoi(strings.Join(machine.Words(liveThreads), "")); !started && running < threads {
		if err := os.WriteFile(machine.Path(liveThreads), []byte(strconv.Itoa(threads)), 0o600); err != nil {
			return err
		}
	}
	return machine.IfPending(reexport, func() error {
		_, err := host.Run(ctx, "exportfs", "-r")
		return err
	})
}

func nfsThreads(cpus int, facts converge.Facts) int {
	const fewest, most, perCPU = 8, 256, 32
	nodes := 0
	for _, pool := range facts.GetPools() {
		nodes += int(pool.GetCount())
	}
	return max(fewest, min(nodes, cpus*perCPU, most))
}

// NFS believes whatever user id a client claims, so only the cluster's own machines are let in.
func renderExports(facts converge.Facts) string {
	// With a fixed fsid, clients' handles stay good when the disk comes back under another device number.
	options := "rw,sync,secure,root_squash,no_subtree_check,fsid=7443"
	if facts.GetDataDisk() != "" {
		options += ",mountpoint"
	}
	var exports strings.Builder
	exports.WriteString(host.Header)
	if facts.GetOwnNetwork() {
		fmt.Fprintf(&exports, "/home %s(%s)\n", facts.GetNetwork(), options)
		return exports.String()
	}
	for _, node := range facts.Joined {
		fmt.Fprintf(&exports, "/home %s(%s)\n", node.GetAddress(), options)
	}
	return exports.String()
}
