// Package accounting runs slurmdbd and its database on the head, and gives users their shares.
package accounting

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/agent/slurm"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	daemonUnit   = "slurmdbd.service"
	daemonConfig = "/etc/slurm/slurmdbd.conf"
	daemonPort   = "6819"
	// Holds the SHA-256 of the settings with which slurmdbd has answered.
	provenFile = "/var/spool/hpcagent/accounting-proven"
)

func isOn(facts converge.Facts) bool { return facts.GetAccounting() != nil }

// Daemon is the step that the controller needs, as it cannot start without having heard from slurmdbd once.
// After that it can, and queues its records. So a database that is away later is a remark, and holds up no job.
func Daemon(systemd *host.Systemd) converge.Step {
	machine := systemd.Host
	var answers bool
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if !isOn(facts) {
			answers = false
			return "", stop(ctx, systemd)
		}
		// Slurm has room for one backup.
		hosts := facts.AllHeads()[:min(2, len(facts.AllHeads()))]
		if !slices.ContainsFunc(hosts, func(head *hpcv1.Host) bool { return head.GetName() == facts.GetSelf().GetName() }) {
			return "", nil
		}
		config := renderConfig(facts.GetAccounting())
		mark := fmt.Sprintf("%x", sha256.Sum256([]byte(config)))
		if len(hosts) > 1 {
			config += "DbdBackupHost=" + hosts[1].GetName() + "\n"
		}
		started, err := start(ctx, systemd, facts.GetAccounting(), config)
		if answers = answers && !started && err == nil; !answers && err == nil {
			err = awaitAnswer(ctx, hosts)
		}
		proven, _ := machine.Read(provenFile)
		switch answers = err == nil; {
		case proven == mark && !answers:
			return "jobs are recorded once this is mended: " + err.Error(), nil
		case proven == mark || !answers:
			return "", err
		}
		// A head that joins later meets the database that the controller already has.
		if proven != "" || facts.Leads() {
			if err := slurm.TakeIDFromDatabase(ctx, machine, facts); err != nil {
				return "", err
			}
		}
		return "", machine.Write(host.File{Path: provenFile, Content: mark, Mode: 0o600})
	}
	return converge.Step{
		Name: "accounting", Needs: []string{"slurm-packages", "munge", "disk", "network"}, Watches: []converge.Topic{daemonUnit, databaseUnit},
		Every: time.Minute, Wanted: isOn, Run: run,
	}
}

func renderConfig(wanted *hpcv1.Accounting) string {
	lines := []string{
		host.Header + "DbdHost=" + spec.HeadName, "SlurmUser=slurm", "AuthType=auth/munge", "PidFile=/var/spool/hpcagent/slurmdbd/pid",
		"StorageType=accounting_storage/mysql", "StorageLoc=" + wanted.GetDatabase(),
		"StorageHost=" + cmp.Or(wanted.GetHost(), "localhost"), "StorageUser=" + cmp.Or(wanted.GetUser(), "slurm"),
	}
	if wanted.GetHost() != "" {
		lines = append(lines, fmt.Sprint("StoragePort=", wanted.GetPort()), `StoragePass="`+wanted.GetPassword()+`"`)
	}
	return strings.Join(lines, "\n") + "\n"
}

func start(ctx context.Context, systemd *host.Systemd, wanted *hpcv1.Accounting, config string) (started bool, err error) {
	machine := systemd.Host
	if err := errors.Join(packages.Ensure(ctx, machine, "accounting", Software(wanted)...), machine.LeaveToAgent(daemonUnit)); err != nil {
		return false, err
	}
	owner, err := machine.OwnerOf("slurm")
	if err != nil {
		return false, err
	}
	environment := host.File{Path: packages.OptionsFile(machine, "slurmdbd"), Content: host.Header, Triggers: daemonUnit}
	if wanted.GetHost() == "" {
		environment.Content += "MYSQL_UNIX_PORT=" + socket + "\n"
		err = runDatabase(ctx, systemd, wanted, owner)
	} else {
		err = systemd.RemoveOwn(ctx, databaseUnit)
	}
	if err != nil {
		return false, err
	}
	if err := errors.Join(machine.MakeDir("/var/spool/hpcagent/slurmdbd", 0o700, owner),
		machine.Write(environment, host.File{Path: daemonConfig, Content: config, Mode: 0o600, Owner: &owner, Triggers: daemonUnit})); err != nil {
		return false, err
	}
	if active, _ := systemd.Active(ctx, daemonUnit); !active || machine.Pending(daemonUnit) {
		// slurmdbd would make it too, but with the library of MariaDB 11.8.10 it then dies. This also gives a wrong login its own words.
		create := "--execute=create database if not exists `" + wanted.GetDatabase() + "`"
		if _, err := host.Output(client(ctx, "mariadb", wanted, "--connect-timeout=10", create)); err != nil {
			return false, err
		}
	}
	return systemd.Ensure(ctx, daemonUnit)
}

// awaitAnswer relies on slurmdbd opening its port only once it has its database, with all tables made.
// A backup opens its own only when the first is away.
func awaitAnswer(ctx context.Context, hosts []*hpcv1.Host) error {
	tries := 0
	_, err := backoff.Retry(ctx, func() (any, error) {
		address := hosts[tries%len(hosts)].GetAddress()
		tries++
		connection, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(address, daemonPort))
		if err != nil {
			return nil, err
		}
		return nil, connection.Close()
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	if err != nil {
		return fmt.Errorf("slurmdbd does not answer: %s", host.Journal(ctx, daemonUnit))
	}
	return nil
}

// stop keeps the database's files, for the day that accounting is wanted again.
func stop(ctx context.Context, systemd *host.Systemd) error {
	machine := systemd.Host
	if config, err := machine.Read(daemonConfig); !strings.HasPrefix(config, host.Header) {
		return err
	}
	if err := errors.Join(systemd.Stop(ctx, daemonUnit), systemd.RemoveOwn(ctx, databaseUnit)); err != nil {
		return err
	}
	return errors.Join(machine.Remove(provenFile), machine.Remove(daemonConfig))
}
