package steps

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

var (
	plainWord       = regexp.MustCompile(`^[\w./-]+$`)
	keyFilesSetting = regexp.MustCompile(`(?im)^\s*AuthorizedKeysFile[ \t=]+([^#\n]+)`)
	matchBlock      = regexp.MustCompile(`(?im)^\s*Match\s`)
)

// SSH lets in the keys that the head names, and those in local homes that the share is about to cover.
func SSH(systemd *host.Systemd) converge.Step {
	return converge.Step{Name: "ssh", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		machine := systemd.Host
		accounts, err := machine.Accounts()
		if err != nil {
			return "", err
		}
		if err := machine.Write(sshFiles(facts, accounts, usualKeyFiles(machine))...); err != nil {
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

// usualKeyFiles is where sshd looks for keys. Our setting replaces the admin's, and so must repeat it.
func usualKeyFiles(machine host.Host) []string {
	// In the order in which distributions have sshd read them. The first setting wins.
	paths, _ := filepath.Glob(machine.Path("/etc/ssh/sshd_config.d/*.conf"))
	for _, path := range append(paths, machine.Path("/etc/ssh/sshd_config")) {
		settings, _ := os.ReadFile(path)
		forEveryone := matchBlock.Split(string(settings), 2)[0]
		if found := keyFilesSetting.FindStringSubmatch(forEveryone); found != nil {
			return strings.Fields(found[1])
		}
	}
	return []string{".ssh/authorized_keys", ".ssh/authorized_keys2"}
}

func sshFiles(facts converge.Facts, accounts host.Accounts, usual []string) []host.File {
	var files []host.File
	keyFiles, inCluster := map[string][]string{}, map[string]bool{}
	for _, user := range facts.GetUsers() {
		inCluster[user.GetName()] = true
		if user.GetLoginKey() != "" {
			keyFiles[user.GetName()] = []string{loginKeys + user.GetName()}
			files = append(files, host.File{Path: loginKeys + user.GetName(), Content: user.GetLoginKey() + "\n"})
		}
	}
	for name, account := range accounts.Users {
		folder, covered := strings.CutPrefix(account.Home, "/home/")
		if !covered || !mountsHome(facts) || inCluster[name] || !plainWord.MatchString(name+folder) {
			continue
		}
		for _, file := range usual {
			if file = strings.TrimPrefix(file, "%h/"); !filepath.IsAbs(file) && file != "none" {
				keyFiles[name] = append(keyFiles[name], filepath.Join(localHomes, folder, file))
			}
		}
	}
	if len(keyFiles) == 0 {
		return nil
	}
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(keyFiles)) {
		fmt.Fprintf(&config, "Match User %s\n  AuthorizedKeysFile %s\n", name, strings.Join(append(keyFiles[name], usual...), " "))
	}
	return append(files, host.File{Path: sshdDropIn, Content: host.Header + config.String(), Triggers: reloadSSHD})
}
