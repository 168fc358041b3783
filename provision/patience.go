package provision

import (
	"errors"
	"fmt"
	"time"

	"hpcagent/proto/hpcv1"
)

const (
	// Longer than an agent's wait between tries, so a fault that the admin has just mended is not reported again.
	failureGrace = 20 * time.Second
	formingLimit = 45 * time.Minute
)

// patience decides when to stop waiting for machines to be ready.
type patience struct {
	// How long one may be failed, and how long the head may have no word from it.
	grace, bootLimit time.Duration
	// What to do about a silent one.
	advice string
	// When the wait began, when none was last failed, and when none was last silent.
	began, calmAt, heardAt time.Time
}

func (c *Cluster) patience(grace time.Duration, now time.Time) *patience {
	made := &patience{grace: grace, began: now, calmAt: now, heardAt: now,
		bootLimit: c.localBootLimit(), advice: "See each VM's console with 'hpcagent logs NODE'. 'hpcagent node replace NODE' makes one anew"}
	if c.File.OnCloud() {
		made.bootLimit, made.advice = cloudBootLimit, "See each VM's console in the cloud. One that is deleted there is made anew"
	}
	return made
}

// giveUp returns nil while waiting is worth it. With someOff, a VM is known to be off, so those that are offline will stay so.
func (p *patience) giveUp(status *hpcv1.Status, someOff bool, now time.Time) error {
	failed := status.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED)
	if someOff {
		failed = status.Describe(hpcv1.MemberState_MEMBER_STATE_FAILED, hpcv1.MemberState_MEMBER_STATE_OFFLINE)
	}
	silent := status.Describe(hpcv1.MemberState_MEMBER_STATE_WAITING, hpcv1.MemberState_MEMBER_STATE_OFFLINE)
	if failed == nil {
		p.calmAt = now
	}
	if silent == nil {
		p.heardAt = now
	}
	switch {
	case now.Sub(p.calmAt) > p.grace:
		return failed
	case now.Sub(p.heardAt) > p.bootLimit:
		return errors.Join(failed, fmt.Errorf("%w\nNo word for %v. %s", silent, p.bootLimit, p.advice))
	case now.Sub(p.began) > formingLimit:
		return status.Unready()
	}
	return nil
}
