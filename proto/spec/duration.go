package spec

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

// Duration is written with its unit, or as Slurm writes hours, minutes and seconds.
type Duration time.Duration

var (
	slurmDuration = lazily(`^(?:(\d{1,4})-)?(\d{1,5}):(\d\d):(\d\d)$`)
	durationPart  = lazily(`^(\d{1,6}) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?: +|$|(\d))`)
	durationUnits = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
)

// Parse reads text in lower case.
func (d *Duration) Parse(text string) error {
	const longest = 3650 * 24 * time.Hour
	rest := text
	if parts := slurmDuration().FindStringSubmatch(text); parts != nil {
		rest = fmt.Sprintf("0%sd%sh%sm%ss", parts[1], parts[2], parts[3], parts[4])
	}
	seconds := 0.0
	for parts := durationPart().FindStringSubmatch(rest); parts != nil; parts = durationPart().FindStringSubmatch(rest) {
		count, _ := strconv.ParseFloat(parts[1], 64)
		seconds += count * durationUnits[parts[2][0]].Seconds()
		rest = rest[len(parts[0])-len(parts[3]):]
	}
	if rest != "" || seconds == 0 || seconds > longest.Seconds() {
		return fmt.Errorf("expected a time with its unit, such as 90m, 12h or 7d, up to ten years, not %+q", shorten(text))
	}
	*d = Duration(time.Duration(seconds) * time.Second)
	return nil
}

// Proto is nil for a duration that was not given.
func (d Duration) Proto() *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(time.Duration(d))
}
