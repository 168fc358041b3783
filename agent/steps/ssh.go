package steps

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	sshdProgram = "/usr/sbin/sshd"
	// Of two blocks for a user the first wins, so this comes before those of cloud-init and of images.
	sshdDropIn = "/etc/ssh/sshd_config.d/10-hpcagent.conf"
	// Outside the homes, so that neither a user nor a mount can take a key away.
	loginKeys  = "/etc/ssh/hpcagent-keys/"
	reloadSSHD = "sshd"
)

var (
	plainWord  = regexp.MustCompile(`^[\w./-]+$`)
	matchBlock = regexp.MustCompile(`(?im)^\s*Match\s`)
)

// SSH lets in the keys and the password that the head names, and the keys in local homes that the share is about to cover.
func SSH(systemd *host.Systemd) converge.Step {
	var remark string
	return converge.Step{Name: hpcv1.SSHStep, Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		machine := systemd.Host
		accounts, err := machine.Accounts()
		if err != nil {
			return "", err
		}
		if err := machine.Write(sshFiles(facts, accounts, usualKeyFiles(machine))...); err != nil {
			return "", err
		}
		if facts.GetPasswordHash() != "" && (remark != "" || machine.Pending(reloadSSHD)) {
			if remark, err = checkTakesPassword(ctx, machine, facts); err != nil {
				return "", err
			}
		}
		return remark, machine.IfPending(reloadSSHD, func() error {
			if machine.Exists("/lib/systemd/system/ssh.service") {
				return systemd.Reload(ctx, "ssh.service")
			}
			return systemd.Reload(ctx, "sshd.service")
		})
	}}
}

// checkTakesPassword asks sshd what it would do. A site's own rule stays in force, and is only pointed out.
func checkTakesPassword(ctx context.Context, machine host.Host, facts converge.Facts) (remark string, err error) {
	user := facts.GetUsers()[0].GetName()
	if machine.Find("/etc/ssh/ssh_host_*_key") == "" || !machine.Exists(sshdProgram) {
		return "this machine has no sshd for " + user + " to log in to", nil
	}
	// Debian's sshd insists on this folder, which exists only while its unit runs.
	if err := os.MkdirAll(machine.Path("/run/sshd"), 0o755); err != nil {
		return "", err
	}
	settings, err := host.Run(ctx, sshdProgram, "-T", "-C", "user="+user+",host=head,addr="+facts.GetHead().GetAddress())
	if err == nil && !strings.Contains(settings, "\npasswordauthentication yes\n") {
		remark = fmt.Sprintf("sshd takes no password from %s; make it read %s before any other rule for that user", user, sshdDropIn)
	}
	return remark, err
}

// sshdSetting returns the words of one of the admin's settings that hold for everyone.
func sshdSetting(machine host.Host, name string) []string {
	setting := regexp.MustCompile(`(?im)^\s*` + name + `[ \t=]+([^#\n]+)`)
	// In the order in which distributions have sshd read them. The first setting wins.
	paths, _ := filepath.Glob(machine.Path("/etc/ssh/sshd_config.d/*.conf"))
	for _, path := range append(paths, machine.Path("/etc/ssh/sshd_config")) {
		settings, _ := os.ReadFile(path)
		if found := setting.FindStringSubmatch(matchBlock.Split(string(settings), 2)[0]); found != nil {
			return strings.Fields(found[1])
		}
	}
	return nil
}

// SSHPort is zero unless the admin has set one.
func SSHPort(machine host.Host) uint32 {
	port, _ := strconv.ParseUint(strings.Join(sshdSetting(machine, "Port"), ""), 10, 16)
	return uint32(port)
}

// usualKeyFiles is where sshd looks for keys. Our setting replaces the admin's, and so must repeat it.
func usualKeyFiles(machine host.Host) []string {
	if files := sshdSetting(machine, "AuthorizedKeysFile"); files != nil {
		return files
	}
	return []string{".ssh/authorized_keys", ".ssh/authorized_keys2"}
}

func keyLines(facts converge.Facts) string {
	return host.Header + strings.Join(facts.GetAdminKeys(), "\n") + "\n"
}

func sshFiles(facts converge.Facts, accounts host.Accounts, usual []string) []host.File {
	var files []host.File
	settings := map[string][]string{}
	for name, ours := range coveredKeyFiles(facts, accounts, usual) {
		settings[name] = []string{"AuthorizedKeysFile " + strings.Join(append(ours, usual...), " ")}
	}
	if len(facts.GetAdminKeys()) > 0 {
		first := facts.GetUsers()[0].GetName()
		files = append(files, host.File{Path: loginKeys + first, Content: keyLines(facts)})
		settings[first] = []string{"AuthorizedKeysFile " + loginKeys + first + " " + strings.Join(usual, " ")}
		settings[spec.AdminUser] = []string{"AuthorizedKeysFile " + adminKeys, "PasswordAuthentication no", "KbdInteractiveAuthentication no"}
	}
	if facts.GetPasswordHash() != "" {
		first := facts.GetUsers()[0].GetName()
		settings[first] = append(settings[first], "PasswordAuthentication yes")
	}
	if len(settings) == 0 {
		return nil
	}
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&config, "Match User %s\n  %s\n", name, strings.Join(settings[name], "\n  "))
	}
	return append(files, host.File{Path: sshdDropIn, Content: host.Header + config.String(), Triggers: reloadSSHD})
}

// coveredKeyFiles says where the keys of local accounts are once the share covers their homes.
func coveredKeyFiles(facts converge.Facts, accounts host.Accounts, usual []string) map[string][]string {
	keyFiles, inCluster := map[string][]string{}, map[string]bool{}
	for _, user := range facts.GetUsers() {
		inCluster[user.GetName()] = true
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
	return keyFiles
}
