package steps

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

const (
	sshdDropIn = "/etc/ssh/sshd_config.d/10-hpcagent.conf"
	// Outside the homes, so that neither a user nor a mount can take a key away.
	loginKeys  = "/etc/ssh/hpcagent-keys/"
	reloadSSHD = "sshd"
)

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// SSH lets in the keys that the head names, and those in local homes that the share is about to cover.
func SSH(systemd *host.Systemd) converge.Step {
	return converge.Step{Name: "ssh", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		machine := systemd.Host
		accounts, err := machine.Accounts()
		if err != nil {
			return "", err
		}
		if err := machine.Write(sshFiles(facts, accounts)...); err != nil {
			return "", err
		}
		return "", machine.IfPending(reloadSSHD, func() error {
			if machine.Exists("/lib/systemd/system/ssh.service") {
				return systemd.Reload(ctx, "ssh.service")
			}
			return systemd.Reload(ctx, "sshd.service")
		})
	}}
}

func sshFiles(facts converge.Facts, accounts host.Accounts) []host.File {
	var files []host.File
	keyFiles, inCluster := map[string]string{}, map[string]bool{}
	for _, user := range facts.GetUsers() {
		inCluster[user.GetName()] = true
		if user.GetLoginKey() != "" {
			keyFiles[user.GetName()] = loginKeys + user.GetName()
			files = append(files, host.File{Path: loginKeys + user.GetName(), Content: user.GetLoginKey() + "\n"})
		}
	}
	for name, account := range accounts.Users {
		folder, covered := strings.CutPrefix(account.Home, "/home/")
		if covered && mountsHome(facts) && !inCluster[name] && plainWord.MatchString(name+folder) {
			keyFiles[name] = localHomes + "/" + folder + "/.ssh/authorized_keys"
		}
	}
	if len(keyFiles) == 0 {
		return nil
	}
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(keyFiles)) {
		fmt.Fprintf(&config, "Match User %s\n  AuthorizedKeysFile %s .ssh/authorized_keys\n", name, keyFiles[name])
	}
	return append(files, host.File{Path: sshdDropIn, Content: host.Header + config.String(), Triggers: reloadSSHD})
}
