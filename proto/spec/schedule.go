package spec

import (
	"path"

	"hpcagent/proto/hpcv1"
)

// Period is how often something is done. It is empty for never.
type Period string

var periods = []string{"hourly", "daily", "weekly", "monthly", "quarterly", "yearly"}

// Schedule is what the head does by itself.
type Schedule struct {
	RotateMunge  Period `json:"rotate_munge" help:"hourly, daily, weekly, monthly, quarterly or yearly. Default: never."`
	RotateCerts  Period `json:"rotate_certs" help:"The same for the certificate authority."`
	Backup       Period `json:"backup" help:"The same for a backup, which the admins' keys open."`
	BackupFolder string `json:"backup_folder" help:"Where on the head those backups go. It should outlive the head."`
}

// Chores lists what is scheduled.
func (s Schedule) Chores() (chores []*hpcv1.Schedule) {
	for _, each := range []*hpcv1.Schedule{
		{Chore: hpcv1.Chore_CHORE_ROTATE_MUNGE, When: string(s.RotateMunge)},
		{Chore: hpcv1.Chore_CHORE_ROTATE_CERTS, When: string(s.RotateCerts)},
		{Chore: hpcv1.Chore_CHORE_BACKUP, When: string(s.Backup)},
	} {
		if each.GetWhen() != "" {
			chores = append(chores, each)
		}
	}
	return chores
}

func (c *Cluster) checkSchedule(r *report) {
	switch folder := c.Schedule.BackupFolder; {
	case c.Schedule.Backup == "" && folder != "":
		r.add("schedule.backup_folder", "has no effect without schedule.backup")
	case c.Schedule.Backup == "":
	case !path.IsAbs(folder):
		r.add("schedule.backup_folder", "expected the absolute path of a folder on the head, best a share from another machine")
	case len(c.Admins) == 0:
		r.add("schedule.backup", "needs admins, as it is their keys that open such a backup")
	}
}
