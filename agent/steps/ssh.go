package steps

import (
	"context"
	"fmt"
	"maps"
	"path"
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
	keyFilesSetting = regexp.MustCompile(`(?m)^authorizedkeysfile (.+)`)
)

// SSH lets in the keys that the head names, and those in local homes that the share is about to cover.
func SSH(systemd *host.Systemd) converge.Step {
	var usual []string
	return converge.Step{Name: "ssh", Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		machine := systemd.Host
		accounts, err := machine.Accounts()
		if err != nil {
			return "", err
		}
		files := sshFiles(facts, accounts, func() []string {
			if usual == nil {
				usual = usualKeyFiles(ctx)
			}
			return usual
		})
		if err := machine.Write(files...); err != nil {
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

// usualKeyFiles asks sshd where it looks for keys, as our setting replaces the admin's and so must repeat it.
func usualKeyFiles(ctx context.Context) []string {
	settings, _ := host.Run(ctx, "sshd", "-T") // with no sshd there is no setting to keep
	if found := keyFilesSetting.FindStringSubmatch(settings); found != nil {
		return strings.Fields(found[1])
	}
	return []string{".ssh/authorized_keys"}
}

func sshFiles(facts converge.Facts, accounts host.Accounts, usual func() []string) []host.File {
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
		for _, file := range usual() {
			if file = strings.TrimPrefix(file, "%h/"); !path.IsAbs(file) && file != "none" {
				keyFiles[name] = append(keyFiles[name], path.Join(localHomes, folder, file))
			}
		}
	}
	if len(keyFiles) == 0 {
		return nil
	}
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(keyFiles)) {
		fmt.Fprintf(&config, "Match User %s\n  AuthorizedKeysFile %s\n", name, strings.Join(append(keyFiles[name], usual()...), " "))
	}
	return append(files, host.File{Path: sshdDropIn, Content: host.Header + config.String(), Triggers: reloadSSHD})
}
