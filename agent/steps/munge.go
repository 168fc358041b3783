package steps

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

const (
	// MungeUnit is munged's.
	MungeUnit = "munge.service"
	mungeKey  = "/etc/munge/munge.key"
	// A switch is never announced this far ahead, so it is the clock that is wrong.
	longestLead = time.Minute
)

// Munge runs munged with the cluster's key, whatever key an image or a package left.
// munged holds one key, so in a rotation all machines restart it at one instant, by the clock that headTime gives.
func Munge(systemd *host.Systemd, headTime func() (time.Time, bool)) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		now, known := headTime()
		if !known {
			now = time.Now()
		}
		key, switchAt := facts.GetMungeKey(), time.Now()
		if facts.GetMungeSwitch() != nil {
			key = facts.GetNextMungeKey()
			if lead := facts.GetMungeSwitch().AsTime().Sub(now); lead < longestLead {
				switchAt = switchAt.Add(lead)
			}
		}
		// munged reads the file only as it starts, so this is done ahead.
		if err := writeMungeKey(systemd.Host, key); err != nil {
			return "", err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(time.Until(switchAt)):
		}
		_, err := systemd.Ensure(ctx, MungeUnit)
		return "", err
	}
	// munged looks its own name up as it starts, which would stall on DNS.
	return converge.Step{Name: "munge", Needs: []string{"packages", "hostname", "hosts"}, Watches: []converge.Topic{MungeUnit}, Run: run}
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
	return machine.Write(host.File{Path: mungeKey, Content: string(key), Mode: 0o400, Owner: &owner, Triggers: MungeUnit})
}
