package trust

import (
	"time"

	"hpcagent/proto/hpcv1"
)

// MaxSkew is well below the five minutes at which munge starts to reject credentials.
const MaxSkew = time.Minute

// CheckClock refuses a node whose time is too far from the head's.
func CheckClock(node, head time.Time) error {
	skew := node.Round(0).Sub(head.Round(0))
	if skew.Abs() <= MaxSkew {
		return nil
	}
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return hpcv1.Refuse(hpcv1.Reason_REASON_CLOCK_SKEW,
		"clock skew: the node's clock is %v %s the head's (the limit is %v); turn on time sync on both, as with 'timedatectl set-ntp true'",
		skew.Abs().Round(time.Second), direction, MaxSkew)
}
