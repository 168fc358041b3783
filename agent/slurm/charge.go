package slurm

import (
	"encoding/binary"
	"time"
)

const (
	// takeoverAfter is SlurmctldTimeout: a backup takes over once the controller in charge has neither answered nor beaten for so long.
	takeoverAfter = 10 * time.Second
	// staleAfter is three missed beats. It is shorter, so that a controller is stopped before another starts.
	staleAfter = 7 * time.Second
)

// beat is the file that the controller in charge writes to its state folder every two seconds.
type beat struct {
	time int64
	// The controller's place among the heads.
	place int
}

// parseBeat gives the zero value for a file that is missing.
func parseBeat(content []byte) beat {
	if len(content) != 16 {
		return beat{}
	}
	return beat{int64(binary.BigEndian.Uint64(content)), int(binary.BigEndian.Uint64(content[8:]))}
}

func (b beat) bytes() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(b.time)), uint64(b.place))
}

// charge decides, from the beats and by this machine's clock alone, whether its controller may start and whether it must end.
//
// Slurm's first controller takes the queue back as it starts, and its clients never look past one that listens but stands by.
// So a head whose place is before that of the one in charge runs no controller, until that one falls silent.
type charge struct {
	last beat
	// When the share was last read, and the beat last found changed. The first reading counts as a change.
	readAt, changedAt time.Time
	// Set once a beat was seen to follow another, so that last is more than a leftover.
	live bool
	// When the last two beats of heads after this one were seen, the newer first.
	later [2]time.Time
	// When the first head began to take over from a later one.
	claimedAt time.Time
}

func (c *charge) observe(now time.Time, seen beat, own int) {
	first := c.readAt.IsZero()
	if c.readAt = now; !first && (seen == c.last || seen == beat{}) {
		return
	}
	c.last, c.changedAt, c.live = seen, now, !first
	// Clocks are within a minute of each other, so an older beat need not be waited out.
	if seen.place > own && (!first || now.Unix()-seen.time < 2*60) {
		c.later = [2]time.Time{now, c.later[0]}
	}
}

// inCharge is the place of the controller that beats, or -1.
func (c *charge) inCharge(now time.Time) int {
	if !c.live || now.Sub(c.changedAt) > staleAfter {
		return -1
	}
	return c.last.place
}

func (c *charge) shareIsSilent(now time.Time) bool { return now.Sub(c.readAt) > staleAfter }

func (c *charge) mayStart(now time.Time) bool {
	return !c.shareIsSilent(now) && c.readAt.Sub(c.later[0]) > staleAfter
}

// superseded takes two beats, as a controller that thaws writes one before it is stopped.
func (c *charge) superseded(now time.Time) bool { return now.Sub(c.later[1]) < staleAfter }

// hangs is true of a controller that has beaten since it started, and then stopped though the share answers.
func (c *charge) hangs(own int, started time.Time) bool {
	return c.live && c.last.place == own && c.changedAt.After(started) && c.readAt.Sub(c.changedAt) > staleAfter
}

// claim is for the first head, whose controller does not wait for another as backups do. To keep a backup from taking over too,
// the head beats in its name from a moment before it starts. It reports whether that moment has passed.
func (c *charge) claim(now time.Time) bool {
	const notice = 1500 * time.Millisecond
	if c.last.place > 0 && !c.claims(now) {
		c.claimedAt = now
	}
	return now.Sub(c.claimedAt) > notice
}

// claims lasts as long as a controller may wait for a frozen head before it beats by itself.
func (c *charge) claims(now time.Time) bool {
	return now.Sub(c.claimedAt) < 2*takeoverAfter && c.claimedAt.After(c.later[0])
}
