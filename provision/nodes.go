package provision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"hpcagent/proto/backup"
	"hpcagent/proto/spec"
)

// intent is what one Up does beyond what the file says.
type intent struct {
	remove, replace []string
	restore         *backup.Backup
}

func (i intent) isSet() bool { return len(i.remove)+len(i.replace) > 0 || i.restore != nil }

// removed names the nodes that the file counts and that are to stay out. Replacing one brings it back.
func (c *Cluster) removed() []string {
	names := slices.Concat(c.state.Removed, c.intent.remove)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(c.intent.replace, name) })
}

// inTheWay are the nodes whose machines are about to be deleted.
func (c *Cluster) inTheWay(change *change) []string {
	return append(namesOf(change.Leaving), c.intent.replace...)
}

func (c *Cluster) checkCanVacate(change *change, unreachable error) error {
	hadJobs := c.state.formed() && c.intent.restore == nil && len(change.Leaving)+len(change.Vacated)+len(change.Retired) > 0
	if hadJobs && unreachable != nil {
		return fmt.Errorf("no node is changed while the head cannot say whether it runs a job; first mend this with the nodes as they were: %w", unreachable)
	}
	return nil
}

// vacate returns once the nodes take no more jobs and have finished those that they had.
func (h *headConnection) vacate(ctx context.Context, nodes []string, progress Progress, options ...string) error {
	if len(nodes) == 0 {
		return nil
	}
	return h.sudoSaying(ctx, strings.NewReader(strings.Join(nodes, "\n")), nil, progress.Note, h.asActor(append([]string{"vacate"}, options...)...)...)
}

func (c *Cluster) upWith(ctx context.Context, intent intent, approve func(Plan) error, progress Progress) (string, error) {
	if err := c.checkUp(); err != nil {
		return "", err
	}
	for _, name := range slices.Concat(intent.remove, intent.replace) {
		if c.File.IsElastic(name) {
			return "", fmt.Errorf("%s is made anew whenever it is needed; to keep it out, run 'hpcagent node drain %[1]s'", name)
		}
		if pool := c.File.PoolOf(name); pool != nil && pool.Role == spec.RoleStorage && slices.Contains(intent.remove, name) {
			return "", fmt.Errorf("%s serves the cluster's files, so it can only be replaced", name)
		}
		if spec.IsHead(name) && (!c.File.HasStandbys() || slices.Contains(intent.remove, name)) {
			return "", fmt.Errorf("%s is a head, which can be replaced while there is another, and leaves as head.count is lowered", name)
		}
		if !slices.Contains(slices.Concat(c.machineNames(), c.state.Removed), name) {
			return "", fmt.Errorf("cluster %s has no node %q; 'hpcagent status' lists them", c.Name, name)
		}
	}
	if c.intent = intent; intent.restore == nil {
		if err := c.regainQuorum(ctx, spec.HeadsAmong(intent.replace), approve, progress); err != nil {
			return "", err
		}
	}
	return c.Up(ctx, c.Source(), approve, progress)
}

// RemoveNodes deletes nodes after their jobs. They stay out, whatever the file counts, until ReplaceNodes.
func (c *Cluster) RemoveNodes(ctx context.Context, names []string, approve func(Plan) error, progress Progress) (proof string, err error) {
	return c.upWith(ctx, intent{remove: names}, approve, progress)
}

// ReplaceNodes gives nodes new machines after their jobs.
func (c *Cluster) ReplaceNodes(ctx context.Context, names []string, approve func(Plan) error, progress Progress) (proof string, err error) {
	return c.upWith(ctx, intent{replace: names}, approve, progress)
}

// reimage replaces nodes a tenth at a time, and stops at the first batch that does not come up and pass the proof.
func (c *Cluster) reimage(ctx context.Context, nodes []string, progress Progress) (proof string, err error) {
	for batch := range slices.Chunk(nodes, max(1, len(nodes)/10)) {
		progress.Note("making anew " + spec.Few(batch))
		c.intent = intent{replace: batch}
		if proof, err = c.upOnCloud(ctx, c.Source(), func(Plan) error { return nil }, progress); err != nil {
			return "", fmt.Errorf("the new image or trigger has stopped at %s: %w", spec.Few(batch), err)
		}
	}
	return proof, nil
}

// Restore makes a lost head and data disk anew from a backup. Further heads, and nodes that the backup does not know, are made anew too.
func (c *Cluster) Restore(ctx context.Context, from *backup.Backup, approve func(Plan) error, progress Progress) (proof string, err error) {
	copied, _, err := parseCopy(from.Files[copyPath])
	switch {
	case err != nil:
		return "", err
	case !c.File.OnCloud():
		return "", errors.New("a local cluster's nodes cannot outlive its head; run 'hpcagent down' and then 'up'")
	case copied == nil || copied.ID != c.state.ID:
		return "", fmt.Errorf("this backup is of another cluster called %s", c.Name)
	}
	for _, head := range c.furtherHeads() {
		briefly, cancel := context.WithTimeout(ctx, greetingLimit)
		lives := head.Public != "" && greets(briefly, head.Public)
		if cancel(); lives {
			return "", fmt.Errorf("%s lives and knows more than any backup; run 'hpcagent node replace head'", head.Name)
		}
	}
	restore := intent{restore: from}
	for _, machine := range c.state.Machines[min(1, len(c.state.Machines)):] {
		if spec.IsHead(machine.Name) || !slices.ContainsFunc(copied.Machines, func(then Machine) bool { return bytes.Equal(then.TokenHash, machine.TokenHash) }) {
			restore.replace = append(restore.replace, machine.Name)
		}
	}
	return c.upWith(ctx, restore, approve, progress)
}

// OnHead runs hpcagent with these arguments as root on the head, in this admin's name.
func (c *Cluster) OnHead(ctx context.Context, stdin io.Reader, stdout io.Writer, say func(string), args ...string) error {
	return c.withHead(ctx, func(head *headConnection) error {
		return head.sudoSaying(ctx, stdin, stdout, say, head.asActor(args...)...)
	})
}
