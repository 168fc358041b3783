package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	sshConfigFile  = "ssh_config"
	knownHostsFile = "known_hosts"
)

// SSHConfig returns a file for 'ssh -F' with which the first user reaches the named machines, their host keys checked.
func (c *Cluster) SSHConfig(ctx context.Context, names ...string) (string, error) {
	if err := c.checkUp(); err != nil {
		return "", err
	}
	for _, name := range names {
		if c.File.IsElastic(name) {
			// Each of its machines has another key.
			if err := c.WatchStatus(ctx, func(*hpcv1.Status) bool { return false }); err != nil || !c.knowsHostKey(name) {
				return "", cmp.Or(err, fmt.Errorf("%s has a machine only while jobs need it, and has none now", name))
			}
		} else if !slices.Contains(c.machineNames(), name) {
			return "", fmt.Errorf("cluster %s has no machine %q; 'hpcagent status' lists them", c.Name, name)
		}
		for _, needed := range []string{spec.HeadName, name} {
			if !c.File.OnCloud() && !c.vms().Running(needed) {
				return "", fmt.Errorf("%s: %s", needed, c.vms().Inspect(needed).Words)
			}
		}
		if !c.knowsHostKey(name) {
			// Asking for the status also records the keys that nodes gave the head when they joined.
			if err := c.WatchStatus(ctx, func(*hpcv1.Status) bool { return false }); err != nil {
				return "", err
			}
		}
		if !c.knowsHostKey(name) {
			return "", fmt.Errorf("%s has not joined, so its host key cannot be checked; see 'hpcagent status'", name)
		}
	}
	c.followRotation(ctx)
	return c.path(sshConfigFile), c.writeSSHConfig(c.openDoors(ctx)[0].name)
}

func (c *Cluster) knowsHostKey(name string) bool {
	known, _ := os.ReadFile(c.path(knownHostsFile))
	return strings.Contains("\n"+string(known), "\n"+name+" ")
}

func (c *Cluster) rememberHostKeys(status *hpcv1.Status) error {
	var known strings.Builder
	fmt.Fprintln(&known, spec.HeadName, c.state.HostKey)
	for _, head := range c.furtherHeads() {
		if head.HostKey != "" {
			fmt.Fprintln(&known, head.Name, head.HostKey)
		}
	}
	for _, member := range status.GetMembers() {
		if key := member.GetSshHostKey(); key != "" {
			fmt.Fprintln(&known, member.GetHost().GetName(), key)
		}
	}
	return c.writeIfChanged(knownHostsFile, known.String())
}

// writeSSHConfig has the nodes reached through the head called gateway.
func (c *Cluster) writeSSHConfig(gateway string) error {
	var heads, notHeads strings.Builder
	for _, door := range c.doors() {
		host, port, err := net.SplitHostPort(door.Address)
		if err != nil {
			return errors.New("the head has not been started; run 'hpcagent up'")
		}
		fmt.Fprintf(&heads, "Host %[1]s\n  HostName %[2]s\n  Port %[3]s\n  HostKeyAlias %[1]s\n", door.name, host, port)
		notHeads.WriteString(" !" + door.name)
	}
	if known, _ := os.ReadFile(c.path(knownHostsFile)); !strings.HasPrefix(string(known), fmt.Sprintln(spec.HeadName, c.state.HostKey)) {
		if err := c.rememberHostKeys(nil); err != nil {
			return err
		}
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")
	var identities strings.Builder
	for _, file := range c.keyFiles() {
		fmt.Fprintf(&identities, "\n  IdentityFile \"%s\"", quoted.Replace(file))
	}
	// ProxyJump would do, but it passes this file's path on without quotes.
	self := strings.ReplaceAll(shellescape.Quote(c.path(sshConfigFile)), "%", "%%")
	return c.writeIfChanged(sshConfigFile, fmt.Sprintf(`# Written by hpcagent. Use it as: ssh -F FILE head
%[2]sHost *%[3]s
  ProxyCommand ssh -F %[8]s -W %%h:%%p %[4]s@%[1]s
Host *
  User %[5]s%[6]s
  PreferredAuthentications publickey
  ConnectTimeout 30
  IdentitiesOnly yes
  UserKnownHostsFile "%[7]s"
  StrictHostKeyChecking yes
  UpdateHostKeys no
  ServerAliveInterval 30
`, gateway, &heads, &notHeads, spec.AdminUser, c.File.Users[0].Name,
		&identities, quoted.Replace(c.path(knownHostsFile)), self))
}
