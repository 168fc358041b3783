package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/provision/terraform"
)

// Each head keeps a copy of the state, on one line. It is how admins learn of each other's changes.
const (
	copyPath    = hpcv1.HeadState + "/provision.json"
	readCopy    = `cat ` + copyPath + ` 2>/dev/null || echo`
	replaceCopy = `umask 077; head -n 1 >"$0.new" && [ "$(wc -l <"$0.new")" = 1 ] && sync "$0.new" && mv "$0.new" "$0" &&
{ [ ! -e ` + hpcv1.HeadState + "/" + hpcv1.SeatFile + ` ] || ` + headBinary + ` share-files; }`
	// The lock ends with the connection, or a minute after the last sign of life.
	holdLock = `exec 9>/run/hpcagent-admin.lock
flock -w 3 9 || { echo "another admin's 'hpcagent up' or 'down' is working on this cluster" >&2; exit 1; }
` + readCopy + `
while read -r -t 60; do :; done`
)

// headCopy is all that another machine needs to run the cluster, given a key and the cloud's credentials.
type headCopy struct {
	shared
	// TerraformState is empty with a backend.
	TerraformState []byte `json:"terraform_state,omitempty"`
}

func (c *Cluster) leaveCopy(ctx context.Context, head *headConnection) (err error) {
	if !c.File.OnCloud() {
		return nil
	}
	// With the time in it, it also grows across a 'down' that this admin never heard of.
	c.state.Serial = max(c.state.Serial+1, time.Now().UnixMilli())
	copied := headCopy{shared: c.state.shared}
	if c.state.Catalog {
		// No admin makes its machines, so none needs their secrets.
		copied.Machines = append([]Machine(nil), copied.Machines...)
		for i := range copied.Machines {
			copied.Machines[i].Secret = nil
		}
	}
	if copied.TerraformState, err = terraform.LocalState(c.path(terraformFolder)); err != nil {
		return err
	}
	content, err := json.Marshal(copied)
	if err = errors.Join(err, c.save(ctx)); err != nil {
		return err
	}
	if err := head.sudo(ctx, bytes.NewReader(append(content, '\n')), nil, "sh", "-c", replaceCopy, copyPath); err != nil {
		return err
	}
	return terraform.MarkShared(c.path(terraformFolder), copied.TerraformState)
}

// parseCopy returns nil if the head has none.
func parseCopy(content []byte) (*headCopy, *spec.Cluster, error) {
	if len(bytes.TrimSpace(content)) == 0 {
		return nil, nil, nil
	}
	var copied headCopy
	file, err := parseState(copyPath+" on the head", content, &copied, &copied.shared)
	return &copied, file, err
}

// adopt takes over the head's copy if it is newer, and reports whether it was.
func (c *Cluster) adopt(ctx context.Context, copied *headCopy, file *spec.Cluster) (newer bool, err error) {
	if copied == nil || copied.Serial <= c.state.Serial {
		return false, nil
	}
	if err := terraform.AdoptState(c.path(terraformFolder), copied.TerraformState); err != nil {
		return false, err
	}
	c.state.Outdated = c.state.Outdated || !bytes.Equal(copied.latestFile(), c.state.latestFile())
	// A head that was made from here without knowing of that copy is newer than the one in it.
	if len(c.state.Machines) > 0 && len(copied.Machines) > 0 && c.state.Machines[0].isNew() && c.state.Machines[0].Known == copied.Machines[0].Known {
		copied.Machines[0], copied.SSHAddress, copied.HeadAllows = c.state.Machines[0], c.state.SSHAddress, c.state.HeadAllows
	}
	c.File, c.state.shared = file, copied.shared
	return true, errors.Join(os.RemoveAll(c.path(knownHostsFile)), c.save(ctx))
}

// lockAdmins keeps other admins out for as long as the connection lasts, and returns the head's copy.
func (h *headConnection) lockAdmins(ctx context.Context) ([]byte, error) {
	stdin, signs := io.Pipe()
	go func() {
		for err := error(nil); err == nil; time.Sleep(hpcv1.KeepaliveTimeout) {
			_, err = fmt.Fprintln(signs)
		}
	}()
	return h.sudoInBackground(ctx, stdin, "bash", "-c", holdLock)
}

// visitHead comes before a change. With no answer it returns why, and the change goes ahead, as it may be what lets the admin in.
func (c *Cluster) visitHead(ctx context.Context) (head *headConnection, unreachable, err error) {
	if len(c.state.Machines) == 0 || !c.File.OnCloud() && !c.vms().Running(spec.HeadName) {
		return nil, errNoHeadYet, nil
	}
	if head, unreachable = c.dialHead(ctx); unreachable != nil {
		return nil, unreachable, ctx.Err()
	}
	if _, err = c.lockAndCatchUp(ctx, head); err != nil {
		head.close()
		return nil, nil, err
	}
	return head, nil, c.followHead(ctx, head)
}

// storedFile is nil if the head daemon does not answer.
func (h *headConnection) storedFile(ctx context.Context) (stored *hpcv1.GetFileResponse) {
	_ = h.withAdmin(ctx, func(head login.Head) (err error) {
		stored, err = head.Admin.GetFile(ctx, &hpcv1.GetFileRequest{})
		return err
	})
	return stored
}

// followHead takes over what was done on the head itself: a file that was applied, or a new authority.
func (c *Cluster) followHead(ctx context.Context, head *headConnection) (err error) {
	s := &c.state
	if !s.formed() {
		return nil
	}
	stored := head.storedFile(ctx)
	if stored == nil {
		return nil
	}
	if s.Pin = stored.GetPin(); stored.GetRevision() <= s.Revision || bytes.Equal(stored.GetFile(), s.Wanted) {
		return nil
	}
	s.File, s.Revision, s.Wanted, s.Outdated = stored.GetFile(), stored.GetRevision(), nil, true
	if c.File, err = spec.Parse("the head's cluster file", s.File); err != nil {
		return err
	}
	return c.save(ctx)
}

func (c *Cluster) lockAndCatchUp(ctx context.Context, head *headConnection) (newer bool, err error) {
	content, err := head.lockAdmins(ctx)
	if err != nil {
		return false, err
	}
	copied, file, err := parseCopy(content)
	// What the head of a new cluster finds on a kept disk is about machines that are gone.
	if err != nil || !c.state.formed() {
		return false, err
	}
	return c.adopt(ctx, copied, file)
}

// current refuses a file that was written without knowing of another admin's change.
func (c *Cluster) current(source Source) (Source, error) {
	switch {
	case source.Stored && c.File != nil:
		return c.Source(), nil
	case c.state.Outdated && !bytes.Equal(source.Text, c.state.latestFile()):
		return source, fmt.Errorf("another admin has changed cluster %s, and this file would undo that; "+
			"'hpcagent connect' fetches the current one, to make your change in", c.Name)
	}
	c.state.Outdated = false
	return source, nil
}
