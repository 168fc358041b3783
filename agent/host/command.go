package host

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Command prepares a program to run with messages in English. It is asked to stop when ctx ends.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.Env = append(os.Environ(), "LC_ALL=C")
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 5 * time.Second
	return command
}

// Run runs a program and returns its output.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	return Output(Command(ctx, name, args...))
}

// Output runs a command. If it fails, the error carries the program's last words.
func Output(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		words := LastLines(cmp.Or(stderr.String(), stdout.String()))
		return stdout.String(), &CommandError{filepath.Base(command.Path), words, err}
	}
	return stdout.String(), nil
}

// CommandError is a program that failed.
type CommandError struct {
	Program string
	Words   string
	Err     error
}

func (e *CommandError) Error() string {
	return fmt.Sprintf("%s: %s", e.Program, strings.TrimPrefix(cmp.Or(e.Words, e.Err.Error()), e.Program+": "))
}

func (e *CommandError) Unwrap() error { return e.Err }

// LastLines folds the end of a program's output into one line.
func LastLines(output string) string {
	lines := distinctLines(output)
	return strings.Join(lines[max(0, len(lines)-keptLines):], " | ")
}

// FirstLines folds its start, for a program whose later errors follow from the first.
func FirstLines(output string) string {
	lines := distinctLines(output)
	return strings.Join(lines[:min(len(lines), keptLines)], " | ")
}

const keptLines = 5

func distinctLines(output string) (lines []string) {
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); line != "" && (len(lines) == 0 || lines[len(lines)-1] != line) {
			lines = append(lines, line)
		}
	}
	return lines
}
