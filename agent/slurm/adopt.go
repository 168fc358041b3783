package slurm

import (
	"context"
	"maps"
	"slices"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/agent/users"
)

const (
	sshdPAM    = "/etc/pam.d/sshd"
	exemptFile = "/etc/ssh/hpcagent-no-job-needed"
)

// Those who are exempt jump over each group of lines. The others' session ends its stack here,
// as pam_systemd, further down, would take it out of the job again.
const adoptRules = `account [success=2 default=ignore] pam_succeed_if.so quiet uid < 1000
account [success=1 default=ignore] pam_listfile.so quiet item=user sense=allow onerr=fail file=` + exemptFile + `
account requisite pam_slurm_adopt.so
session [success=7 default=ignore] pam_succeed_if.so quiet uid < 1000
session [success=6 default=ignore] pam_listfile.so quiet item=user sense=allow onerr=fail file=` + exemptFile + `
session [success=ok ignore=ignore module_unknown=ignore default=bad] pam_selinux.so close
session required pam_loginuid.so
session required pam_limits.so
session required pam_env.so
session [success=ok ignore=ignore module_unknown=ignore default=bad] pam_selinux.so open
session [default=done] pam_unix.so
`

var adoptSoftware = packages.Software{
	Files: []string{"/usr/lib/*-linux-*/security/pam_slurm_adopt.so", "/lib/security/pam_slurm_adopt.so", "/usr/lib64/security/pam_slurm_adopt.so"},
	Apt:   []string{"libpam-slurm-adopt"}, Dnf: []string{"slurm-pam_slurm"},
}

// guardLogins lets users in by SSH only while they have a job here, and makes their session part of that job.
func guardLogins(ctx context.Context, machine host.Host, facts converge.Facts) error {
	if !facts.GetAccess().GetNeedsJob() {
		return machine.PutBlockFirst(ctx, sshdPAM, "")
	}
	outsiders, err := users.Outsiders(machine, facts)
	if err != nil {
		return err
	}
	exempt := append(slices.Sorted(maps.Keys(outsiders)), facts.Sudoers()...)
	if err := machine.Write(host.File{Path: exemptFile, Content: strings.Join(exempt, "\n") + "\n"}); err != nil {
		return err
	}
	// First, as a line further down may let a user in without reading on.
	return machine.PutBlockFirst(ctx, sshdPAM, adoptRules)
}
