package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Slurm holds the admin's own settings.
type Slurm struct {
	Settings    Values `json:"settings" help:"Lines of slurm.conf, as NAME: VALUE. They replace hpcagent's own of that name."`
	SSHNeedsJob *bool  `json:"ssh_needs_job" help:"Whether users reach a compute node by SSH only while they have a job there. Default: true with login nodes."`
}

var (
	settingName = lazily(`^[A-Za-z][A-Za-z0-9]*$`)
	// These hold the cluster together, differ between machines, start lines of their own, or reach out from a trial run.
	ownSettings = lazily(`(?i)^(ClusterName|Slurmctld(Host|Port|PidFile|Addr)|Slurmd(SpoolDir|Port|User)|SlurmUser|Auth(Type|Info)|CredType|` +
		`StateSaveLocation|ProctrackType|TaskPlugin|TreeWidth|ReturnToService|(Control|Backup)(Machine|Controller|Addr)|` +
		`NodeName|NodeSet|DownNodes|FrontendName|PartitionName|Include|AccountingStorage(Type|Host|BackupHost|ExternalHost|Port|User|Pass|Parameters))$`)
	scratchSettings = lazily(`(?i)^(Prolog|Epilog|TaskProlog)$`)
	slurmSyntax     = lazily(`[[:cntrl:]#"\\]`)
)

// settingText joins a list with commas, as Slurm writes one.
func settingText(value any) (text string, ok bool) {
	switch typed := value.(type) {
	case string:
		return typed, typed != ""
	case json.RawMessage:
		return string(typed), true
	case []any:
		parts := make([]string, len(typed))
		for i, part := range typed {
			if parts[i], ok = settingText(part); !ok {
				break
			}
		}
		return strings.Join(parts, ","), ok
	default:
		return "", false
	}
}

// Lines gives the settings as slurm.conf has them, in order.
func (s Slurm) Lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		text, _ := settingText(s.Settings[name])
		if strings.Contains(text, " ") {
			text = `"` + text + `"`
		}
		lines = append(lines, name+"="+text)
	}
	return lines
}

func (c *Cluster) checkSlurm(r *report) {
	checkChoice(r, "scheduler", c.Scheduler, string(SchedulerSlurm), string(SchedulerNone))
	c.checkNeedSlurm(r, "slurm", "accounting", "storage.scratch", "schedule.rotate_munge")
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Slurm.Settings)) {
		field := "slurm.settings." + printable(name)
		switch text, ok := settingText(c.Slurm.Settings[name]); {
		case !settingName().MatchString(name):
			r.add(field, "expected the name of a setting in slurm.conf, as in 'MaxJobCount: 5000'")
		case ownSettings().MatchString(name):
			r.add(field, "is hpcagent's to set")
		case c.Storage.Scratch != "" && scratchSettings().MatchString(name):
			r.add(field, "is taken by storage.scratch; Slurm also runs what you put in /etc/slurm/prolog.d and /etc/slurm/epilog.d")
		case *c.Slurm.SSHNeedsJob && strings.EqualFold(name, "PrologFlags") && !strings.Contains(strings.ToLower(text), "contain"):
			r.add(field, "must have Contain in it, as slurm.ssh_needs_job is on")
		case !ok || slurmSyntax().MatchString(text):
			r.add(field, `expected a value or a list of values, on one line and with no #, " or \`)
		case seen[strings.ToLower(name)] != "":
			r.add(field, "is the same to Slurm as %s", seen[strings.ToLower(name)])
		}
		seen[strings.ToLower(name)] = name
	}
}

func (c *Cluster) checkNeedSlurm(r *report, fields ...string) {
	for _, field := range fields {
		if c.Scheduler == SchedulerNone && r.written(field) && (field != "accounting" || c.Accounting.On) {
			r.add(field, "has no effect with 'scheduler: none'")
		}
	}
}
