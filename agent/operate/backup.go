package operate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"hpcagent/agent"
	"hpcagent/agent/converge"
	"hpcagent/agent/directory"
	"hpcagent/agent/host"
	"hpcagent/agent/slurm"
	"hpcagent/agent/slurm/accounting"
	"hpcagent/proto/backup"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const storeFile = hpcv1.HeadState + "/state.db"

// What a backup holds besides the store. The host key spares every user a warning.
var backedUp = []string{hpcv1.HeadState + "/credentials", hpcv1.HeadState + "/provision.json", slurm.StateDir, "/etc/ssh/ssh_host_ed25519_key", host.SSHHostKeyFile}

// Backup gathers all that a new head needs, apart from the homes.
func (o *Operator) Backup(ctx context.Context) (*backup.Backup, error) {
	stored, _, err := o.File(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := call(ctx, o.admin.Snapshot, &hpcv1.SnapshotRequest{Actor: o.Actor})
	made := &backup.Backup{
		Time: time.Now().UTC(), File: stored.GetFile(), HeadPrefix: stored.GetHeadPrefix(), Files: map[string][]byte{storeFile: snapshot.GetStore()},
	}
	for _, head := range stored.GetHeads() {
		if head.GetName() != spec.HeadName {
			made.OtherHeads = append(made.OtherHeads, head.GetAddress())
		}
	}
	facts, factsErr := agent.State{}.Facts()
	err = errors.Join(err, factsErr, addDumps(ctx, made, facts))
	for _, root := range backedUp {
		if root == slurm.StateDir {
			err = errors.Join(err, slurm.InState(facts, func(folder string) error { return addTree(made, folder, root) }))
		} else {
			err = errors.Join(err, addTree(made, root, root))
		}
	}
	return made, err
}

// addTree gives the files the paths that they would have under as.
func addTree(made *backup.Backup, root, as string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !slices.Contains(slurm.PassingFiles, entry.Name()) {
			var content []byte
			if content, err = os.ReadFile(path); err == nil {
				made.Files[as+strings.TrimPrefix(path, root)] = content
			}
		}
		// Slurm replaces its files whole, and drops those of jobs that end.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

var dumps = map[string]func(context.Context, converge.Facts) ([]byte, error){accounting.DumpFile: accounting.Dump, directory.DumpFile: directory.Dump}

func addDumps(ctx context.Context, made *backup.Backup, facts converge.Facts) (err error) {
	for path, dump := range dumps {
		content, dumpErr := dump(ctx, facts)
		if err = errors.Join(err, dumpErr); content != nil {
			made.Files[path] = content
		}
	}
	return err
}

// BackUpOnSchedule writes to the file's folder, for the admins' keys, and keeps the last few there.
func (o *Operator) BackUpOnSchedule(ctx context.Context) (string, error) {
	const kept = 14
	_, file, err := o.File(ctx)
	if err != nil {
		return "", err
	}
	if file.Schedule.BackupFolder == "" {
		return "", errors.New("the cluster file has no schedule.backup_folder")
	}
	made, err := o.Backup(ctx)
	if err != nil {
		return "", err
	}
	sealed, err := made.Seal("", file.AdminKeys())
	if err != nil {
		return "", err
	}
	// The folder is never made here: a share that is not mounted must be an error, and not a copy that is lost with the head.
	folder, prefix := file.Schedule.BackupFolder, "hpcagent-"+file.Name+"."
	path := filepath.Join(folder, prefix+made.Time.Format("20060102T150405Z")+".age")
	if err := renameio.WriteFile(path, sealed, 0o600, renameio.WithTempDir(folder)); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(folder)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		_, notOurs := time.Parse("20060102T150405Z.age", strings.TrimPrefix(entry.Name(), prefix))
		return notOurs != nil || !strings.HasPrefix(entry.Name(), prefix)
	})
	for _, entry := range entries[:max(0, len(entries)-kept)] {
		err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
	}
	return "Wrote " + path + ". " + backup.LeavesOut, err
}

// Unpack puts a backup's files on a machine that has no head's state. A provisioner has already given it a host key.
func Unpack(ctx context.Context, from *backup.Backup, withHostKey bool) error {
	if _, err := os.Stat(storeFile); err == nil {
		return fmt.Errorf("this machine already has a head's state, which was left as it is; to replace it, stop hpcagent's two units and move %s away", storeFile)
	}
	for _, address := range from.OtherHeads {
		if other, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(hpcv1.PeerPort))); err == nil {
			return errors.Join(fmt.Errorf("the head at %s lives and knows more than any backup; run 'hpcagent node replace --gone head' there", address), other.Close())
		}
	}
	var files []host.File
	for path, content := range from.Files {
		isOurs := dumps[path] != nil || slices.ContainsFunc(backedUp, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
		if isOurs && path == filepath.Clean(path) && (withHostKey || !strings.HasPrefix(path, "/etc/ssh/")) {
			files = append(files, host.File{Path: path, Content: string(content), Mode: 0o600})
		}
	}
	machine := host.Host{}
	// A restored head starts alone.
	if err := errors.Join(machine.Remove(hpcv1.HeadState+"/"+hpcv1.SeatFile), os.RemoveAll(hpcv1.HeadState+"/"+hpcv1.RaftFolder)); err != nil {
		return err
	}
	// The store comes last, so that a restore which is cut short can be run again.
	return errors.Join(machine.MakeDir(hpcv1.HeadState, 0o700, host.Owner{}), machine.MakeDir(slurm.StateDir, 0o700, host.Owner{}), slurm.NoteHeadsLost(),
		machine.Write(append(files, host.File{Path: storeFile, Content: string(from.Files[storeFile]), Mode: 0o600})...))
}

// Release lets the nodes back in after a restore, once they have had time to say who was removed since the backup.
func (o *Operator) Release(ctx context.Context) (string, error) {
	// Agents try at least every few seconds.
	const roundUp = 15 * time.Second
	isOffline := func(member *hpcv1.Member) bool { return member.GetState() == hpcv1.MemberState_MEMBER_STATE_OFFLINE }
	o.Say("waiting for the nodes to find this head")
	status, _ := o.watch(ctx, roundUp, func(status *hpcv1.Status) bool { return len(names(status, isOffline)) == 0 })
	released, err := call(ctx, o.admin.Release, &hpcv1.ReleaseRequest{Actor: o.Actor})
	if err != nil {
		return "", err
	}
	if len(released.GetRemoved()) > 0 {
		o.Say("these were removed since the backup, and stay so: " + spec.Few(released.GetRemoved()))
	}
	back := names(status, func(member *hpcv1.Member) bool { return !isOffline(member) })
	// A new head may have all its packages to install.
	latest, _ := o.watch(ctx, updateLimit, func(status *hpcv1.Status) bool {
		part := only(status, back)
		return part.Unready() == nil || only(status, back[:min(1, len(back))]).Describe(hpcv1.MemberState_MEMBER_STATE_FAILED) != nil
	})
	return fmt.Sprintf("The head is restored, with a new munge key, and %d machines are ready.%s", len(names(latest, isReady)), laterFor(names(latest, isNotReady))),
		errors.Join(ctx.Err(), only(latest, back).Unready(), slurm.CancelOrphans(ctx))
}
