package local

import (
	"io"
	"os"
	"regexp"
	"strings"
)

// Sighting is what can be told about a machine from outside.
type Sighting struct {
	// Failed is set if the machine will not join without help.
	Failed bool
	Words  string
	// Console is the file with all that the machine printed.
	Console string
}

var (
	terminalCodes = regexp.MustCompile(`\x1b[\[\]()]?[0-9;?!]*[a-zA-Z]|[\x00-\x09\x0b-\x1f]`)
	// These are the lines of the first-boot script and of 'hpcagent join'.
	ownLine   = regexp.MustCompile(`hpcagent: (error: )?(.*)`)
	deadGuest = regexp.MustCompile(`Kernel panic.*|You are in emergency mode|No bootable device`)
)

// Inspect explains a machine that the head has no word from.
func (c *Cluster) Inspect(name string) Sighting {
	vm := c.vm(name)
	seen := Sighting{Console: vm.path(consoleSuffix)}
	if !vm.running() {
		seen.Failed, seen.Words = true, "its VM is not running; 'hpcagent up' starts it"
		if words := vm.lastWords(logSuffix); words != "" {
			seen.Words += " (" + words + ")"
		}
		return seen
	}
	seen.Failed, seen.Words = readConsole(vm.tail(consoleSuffix))
	return seen
}

func readConsole(console string) (failed bool, words string) {
	if dead := deadGuest.FindString(console); dead != "" {
		return true, "boot: " + dead
	}
	if lines := ownLine.FindAllStringSubmatch(console, -1); len(lines) > 0 {
		last := lines[len(lines)-1]
		return last[1] != "", "first boot: " + last[2]
	}
	return false, "booting"
}

func (v vm) tail(suffix string) string {
	const kept = 64 << 10
	file, err := os.Open(v.path(suffix))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-kept, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, kept))
	return strings.ToValidUTF8(terminalCodes.ReplaceAllString(string(text), ""), "?")
}

func (v vm) lastWords(suffix string) string { return LastLines(v.tail(suffix), 1) }

// Console returns the end of what a machine has printed.
func (c *Cluster) Console(name string) string { return c.vm(name).tail(consoleSuffix) }
