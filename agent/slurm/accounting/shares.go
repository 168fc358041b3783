package accounting

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/slurm"
)

// The account of users who are in no group. No group of the cluster's can have this name.
const commonAccount = "users"

// Shares gives each user an association, which fair share needs. It only adds, so what an admin sets with sacctmgr stays.
// It follows the controller, which must register the cluster itself: one that sacctmgr had added would have another id.
func Shares() converge.Step {
	var done map[string][]string
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		wanted := map[string][]string{}
		for _, user := range facts.GetUsers() {
			account := cmp.Or(user.GetAccount(), commonAccount)
			wanted[account] = append(wanted[account], user.GetName())
		}
		if !isOn(facts) || !slurm.Schedules(facts) || !facts.Leads() {
			done = nil
		} else if !maps.EqualFunc(wanted, done, slices.Equal) {
			if err := associate(ctx, facts.GetCluster(), wanted); err != nil {
				return "", converge.Patiently(time.Minute, err)
			}
			done = wanted
		}
		return "", nil
	}
	return converge.Step{Name: "fair-share", Needs: []string{"slurm", "users"}, Watches: []converge.Topic{converge.Joins}, Wanted: isOn, Run: run}
}

func associate(ctx context.Context, cluster string, wanted map[string][]string) error {
	const batchSize = 1000
	inCluster := "cluster=" + cluster
	listed, err := host.Run(ctx, "sacctmgr", "--noheader", "--parsable2", "show", "associations", inCluster, "format=account,user")
	if err != nil || listed == "" {
		return cmp.Or(err, errors.New("the controller has not registered with slurmdbd yet"))
	}
	has, known := map[string]bool{}, map[string]bool{}
	for line := range strings.FieldsSeq(listed) {
		_, user, _ := strings.Cut(line, "|")
		has[line], known[user] = true, true
	}
	var commands [][]string
	for account, users := range wanted {
		if !has[account+"|"] {
			commands = append(commands, []string{"add", "account", "name=" + account, inCluster})
		}
		for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(users), func(user string) bool { return has[account+"|"+user] }), batchSize) {
			commands = append(commands, []string{"add", "user", "name=" + strings.Join(batch, ","), "account=" + account, inCluster})
			if moved := slices.DeleteFunc(batch, func(user string) bool { return !known[user] }); len(moved) > 0 {
				commands = append(commands, []string{"modify", "user", "where", "name=" + strings.Join(moved, ","), inCluster, "set", "defaultaccount=" + account})
			}
		}
	}
	for _, command := range commands {
		if _, err := host.Run(ctx, "sacctmgr", append([]string{"--immediate"}, command...)...); err != nil {
			return err
		}
	}
	return nil
}
