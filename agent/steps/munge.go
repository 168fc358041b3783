package steps

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

const (
	mungeUnit = "munge.service"
	mungeKey  = "/etc/munge/munge.key"
)

// Munge runs munged with the cluster's key, whatever key an image or a package left.
func Munge(systemd *host.Systemd) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if err := writeMungeKey(systemd.Host, facts.GetMungeKey()); err != nil {
			return "", err
		}
		_, err := systemd.Ensure(ctx, mungeUnit)
		return "", err
	}
	// munged looks its own name up as it starts, which would stall on DNS.
	return converge.Step{Name: "munge", Needs: []string{"packages", "hostname", "hosts"}, Watches: []converge.Topic{mungeUnit}, Run: run}
}

func writeMungeKey(machine host.Host, key []byte) error {
	accounts, err := machine.Accounts()
	if err != nil {
		return err
	}
	owner, err := accounts.Owner("munge")
	if err != nil {
		return err
	}
	// Whoever can write to a folder above the key could swap it.
	for _, folder := range []string{"/", "/etc"} {
		if info, err := os.Stat(machine.Path(folder)); err == nil && info.Mode()&0o002 != 0 && info.Mode()&os.ModeSticky == 0 {
			return fmt.Errorf("%s is writable by everyone, so the key is not safe below it; run 'chmod o-w %[1]s'", folder)
		}
	}
	if err := machine.MakeDir(filepath.Dir(mungeKey), 0o700, owner); err != nil {
		return err
	}
	return machine.Write(host.File{Path: mungeKey, Content: string(key), Mode: 0o400, Owner: &owner, Triggers: mungeUnit})
}
