package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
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

// Exports shares /home and the further shares, and tells applied how many joined nodes may mount them.
func Exports(systemd *host.Systemd, applied func(joined int)) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		var err error
		if machine := systemd.Host; facts.ServesNFS() {
			err = serve(ctx, systemd, facts)
		} else if machine.Exists(exportsFile) {
			err = errors.Join(machine.Remove(exportsFile), exportAnew(ctx))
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

func serve(ctx context.Context, systemd *host.Systemd, facts converge.Facts) error {
	machine, threads := systemd.Host, nfsThreads(runtime.NumCPU(), facts)
	for _, share := range facts.GetStorage().GetShares() {
		if err := prepareShare(ctx, machine, facts, share); err != nil {
			return fmt.Errorf("%s: %w", share.GetPath(), err)
		}
	}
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
	return machine.IfPending(reexport, func() error { return exportAnew(ctx) })
}

func exportAnew(ctx context.Context) error {
	_, err := host.Run(ctx, "exportfs", "-r")
	return err
}

func nfsThreads(cpus int, facts converge.Facts) int {
	const fewest, most, perCPU = 8, 256, 32
	return max(fewest, min(facts.MostNodes(), cpus*perCPU, most))
}

// NFS believes whatever user id a client claims, so only the cluster's own machines are let in.
func renderExports(facts converge.Facts) string {
	clients := slices.Clone(facts.GetLeased())
	for _, node := range facts.Joined {
		clients = append(clients, node.GetAddress())
	}
	if facts.GetOwnNetwork() {
		clients = []string{facts.GetNetwork()}
	}
	var exports strings.Builder
	// With a fixed fsid, clients' handles stay good when the disk comes back under another device number.
	export := func(path, access, fsid string) {
		options := access + ",sync,secure,root_squash,no_subtree_check,fsid=" + fsid
		if facts.GetDataDisk() != "" && len(beneath(facts, path)) == 0 {
			options += ",mountpoint"
		}
		for _, client := range clients {
			fmt.Fprintf(&exports, "%s %s(%s)\n", path, client, options)
		}
	}
	if facts.ServesHome() {
		export("/home", "rw", "7443")
	}
	for _, share := range facts.GetStorage().GetShares() {
		hash := sha256.Sum256([]byte(share.GetPath()))
		export(share.GetPath(), map[bool]string{true: "ro", false: "rw"}[share.GetReadOnly()], hex.EncodeToString(hash[:16]))
	}
	return host.Header + exports.String()
}
