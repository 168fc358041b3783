//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

const freeze = "freeze it"

// A head that is cut off still reaches the folder that stands in for the share, which is the harder case.
var headFaults = map[string]fault{
	powerCut: faults[powerCut], "cut the link": faults["cut the link"], "black-hole the link": faults["black-hole the link"],
	freeze: func(_ context.Context, host *lab.Host) (func() error, error) { return host.Freeze() },
}

// coup takes down, by turns, the head that leads and the one whose controller is in charge, while a join or a rotation is under way.
type coup struct {
	*council
	random   *rand.Rand
	newcomer *lab.Host
	joined   bool
	// What the audit log must have, as it was acknowledged.
	users  []string
	counts map[string]int
}

func TestFailoversLoseNothing(t *testing.T) {
	t.Parallel()
	seed := number("FAULT_SEED", 1)
	cluster, spare := newCouncil(t, []*lab.Image{lab.Debian12, lab.Debian13}[seed%2], 3, 1)
	c := &coup{council: cluster, random: rand.New(rand.NewPCG(uint64(seed), 0)), newcomer: spare[0], counts: map[string]int{}}
	kinds := slices.Sorted(maps.Keys(headFaults))
	for round := range number("FAILOVERS", len(kinds)) {
		c.round(t, round, kinds[(round+seed)%len(kinds)])
	}
	t.Logf("seed %d: %v", seed, c.counts)
	c.finishJob(t, c.other())
}

func (c *coup) round(t *testing.T, round int, kind string) {
	t.Helper()
	victim, inCharge := c.leading(t)
	if c.random.IntN(2) == 0 {
		victim = inCharge
	}
	leader, _ := c.leading(t)
	survivor, work := c.other(victim), []string{"rotate munge", "join"}[c.random.IntN(2)]
	t.Logf("%d: %s on %s during %s; %s leads, and %s is in charge", round, kind, victim, work, leader, inCharge)
	c.addUser(t, survivor)
	keyBefore, where, script := mungeKey(t, survivor), survivor, "hpcagent "+work
	if work == "join" && c.joined {
		run(t, survivor, "hpcagent node remove --yes --gone compute-003")
		run(t, c.newcomer, "systemctl stop hpcagent-agent; systemctl stop slurmd; rm -r /var/lib/hpcagent/agent")
		c.joined = false
	}
	if work == "join" {
		where, script = c.newcomer, joinScript(t, survivor, "")
	}
	beats, outcome := c.watchBeats(t), make(chan error, 1)
	go func() { _, err := where.Run(t.Context(), script); outcome <- err }()
	time.Sleep(time.Duration(c.random.IntN(400)) * time.Millisecond)
	mend, err := headFaults[kind](t.Context(), c.heads[victim])
	require.NoError(t, err)
	if kind == freeze {
		// After a failure, a frozen head would never give its journal.
		defer func() { _ = mend() }()
	}

	if strings.HasSuffix(kind, "link") {
		fails(t, c.heads[victim], "timeout 20 hpcagent token")
	}
	takesJobs(t, survivor)
	workErr := <-outcome
	if workErr != nil {
		t.Logf("%s failed, and is run again: %v", work, workErr)
		eventually(t, where, takeover, "("+script+") 2>&1 && echo finished", "finished")
	}
	c.joined = c.joined || work == "join"
	if kind == freeze {
		// One that thaws may beat once before it is stopped.
		assertOneAtATime(t, beats())
		beats = nil
	}
	require.NoError(t, mend())
	c.awaitWell(t)
	if beats != nil {
		assertOneAtATime(t, beats())
	}
	c.checkAllAgree(t, work, keyBefore, script)
	c.counts[kind]++
	c.counts[fmt.Sprintf("%s at the first try: %v", work, workErr == nil)]++
	c.counts[fmt.Sprintf("leader: %v, in charge: %v", victim == leader, victim == inCharge)]++
}

func (c *coup) addUser(t *testing.T, head *lab.Host) {
	t.Helper()
	c.users = append(c.users, fmt.Sprint("user", len(c.users)))
	run(t, head, applyScript(withHeads(3, "users: [{name: hpcuser}, {name: "+strings.Join(c.users, "}, {name: ")+"}]")))
}

func (c *coup) checkAllAgree(t *testing.T, work, keyBefore, script string) {
	t.Helper()
	key := mungeKey(t, c.other())
	for _, host := range slices.Concat(slices.Collect(maps.Values(c.heads)), c.nodes) {
		require.Equal(t, key, mungeKey(t, host))
		run(t, host, "id "+c.users[len(c.users)-1])
	}
	audit := run(t, c.other(), "hpcagent audit")
	require.Equal(t, len(c.users), strings.Count(audit, "added the users"))
	_, isMember := nodesOf(t, c.other())["compute-003"]
	require.Equal(t, c.joined, isMember)
	require.Len(t, nodesOf(t, c.other()), 5+map[bool]int{true: 1}[c.joined])
	require.Equal(t, "held PENDING\nlasting RUNNING", run(t, c.other(), "squeue -h -n held,lasting -o '%j %T' | sort"))
	if work == "join" {
		assert.Contains(t, fails(t, c.nodes[0], "unshare --mount sh -c "+quote("mount -t tmpfs none /var/lib/hpcagent; "+script)), "token already spent")
	} else {
		require.NotEqual(t, keyBefore, key)
	}
}

// watchBeats notes each controller that writes Slurm's heartbeat after another, until the function that it returns is called.
func (c *coup) watchBeats(t *testing.T) func() []int {
	t.Helper()
	paths, _ := filepath.Glob(c.lab.SharedFolder() + "/state/*")
	require.Len(t, paths, 1)
	ctx, stop := context.WithCancel(t.Context())
	seen := make(chan []int, 1)
	go func() {
		var places []int
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if beat, _ := os.ReadFile(paths[0] + "/heartbeat"); len(beat) == 16 {
				places = slices.Compact(append(places, int(beat[15])))
			}
		}
		seen <- places
	}()
	return func() []int { stop(); return <-seen }
}

func assertOneAtATime(t *testing.T, places []int) {
	t.Helper()
	require.NotEmpty(t, places)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(places))), len(places), "controllers have beaten by turns: %v", places)
}
