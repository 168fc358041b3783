//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

func newLab(t *testing.T) *lab.Lab {
	t.Helper()
	hosts, err := lab.New(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, host := range hosts.Hosts {
			if t.Failed() {
				journal, _ := host.Run(context.WithoutCancel(t.Context()), "journalctl -n 80 -o short-precise -u 'hpcagent*' -u 'slurm*' -u munge")
				t.Logf("journal of %s:\n%s", host.Name, journal)
			}
		}
		require.NoError(t, hosts.Close())
	})
	return hosts
}

// boot adds blank hosts that have the binary and nothing else of ours.
func boot(t *testing.T, hosts *lab.Lab, kind lab.Kind, image *lab.Image, count int) []*lab.Host {
	t.Helper()
	booted, err := hosts.Boot(t.Context(), kind, image, count)
	require.NoError(t, err)
	for _, host := range booted {
		require.NoError(t, host.Push(t.Context(), binary, "/usr/local/bin/hpcagent"))
	}
	return booted
}

// initScript makes a head from settings beyond those that every cluster of containers has.
func initScript(settings string) string {
	file := "version: 1\nprovider: {type: none}\n" + settings
	if !strings.Contains(settings, "storage:") {
		file = strings.Replace(file, "}\n", "}\nstorage: {home: none}\n", 1)
	}
	return fmt.Sprintf("echo %s | hpcagent init -f -", shellescape.Quote(file))
}

func joinScript(t *testing.T, head *lab.Host, tokenOptions string) string {
	t.Helper()
	return "echo " + run(t, head, "hpcagent token "+tokenOptions) + " | hpcagent join -"
}

// form makes the first host the head, and joins the others in order.
func form(t *testing.T, hosts []*lab.Host, settings string) {
	t.Helper()
	run(t, hosts[0], initScript(settings))
	for _, node := range hosts[1:] {
		run(t, node, joinScript(t, hosts[0], ""))
	}
}

// offerPackages lets the hosts that there are install Debian's packages.
func offerPackages(t *testing.T, hosts *lab.Lab, image *lab.Image) *lab.Mirror {
	t.Helper()
	listener, err := hosts.Listen(t.Context())
	require.NoError(t, err)
	mirror, err := lab.ServeMirror(listener, image)
	require.NoError(t, err)
	t.Cleanup(func() { _ = mirror.Close() })
	for _, host := range hosts.Hosts {
		run(t, host, `echo 'Acquire::http::Proxy "`+mirror.URL+`";' >/etc/apt/apt.conf.d/proxy; echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/quick`)
	}
	return mirror
}

func asUser(script string) string { return as("hpcuser", script) }

func as(user, script string) string {
	return "runuser --login " + user + " -c " + shellescape.Quote("set -e; "+script)
}

func powerCycle(t *testing.T, host *lab.Host) {
	t.Helper()
	host.PowerOff()
	require.NoError(t, host.PowerOn(t.Context()))
}

func onEachRelease(t *testing.T, test func(*testing.T, *lab.Image)) {
	t.Helper()
	for _, image := range []*lab.Image{lab.Debian13, lab.Debian12} {
		t.Run(image.Suite, func(t *testing.T) { test(t, image) })
	}
}
