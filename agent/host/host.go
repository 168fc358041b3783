// Package host is the one way in which steps write files, run programs and drive systemd.
package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Host is a machine's filesystem.
type Host struct {
	// Root is put before every path. It is empty for this machine.
	Root string
	// Guard, if set, watches the files that are written.
	Guard *Guard
}

// Path gives the place of a file of the host.
func (h Host) Path(path string) string { return h.Root + path }

// Exists reports whether there is anything at path.
func (h Host) Exists(path string) bool {
	_, err := os.Stat(h.Path(path))
	return err == nil
}

// Find returns the first path that matches one of the patterns, or "".
func (h Host) Find(patterns ...string) string {
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(h.Path(pattern)); len(matches) > 0 {
			return strings.TrimPrefix(matches[0], h.Root)
		}
	}
	return ""
}

// Read returns a file's content, which is empty if there is no such file.
func (h Host) Read(path string) (string, error) {
	content, err := os.ReadFile(h.Path(path))
	return string(content), unlessMissing(err)
}

// Words returns the words in a file under /proc or /sys, or none if this kernel does not offer it.
func (h Host) Words(path string) []string {
	content, _ := h.Read(path)
	return strings.Fields(content)
}

// Remove deletes a file if it is there.
func (h Host) Remove(path string) error {
	h.Guard.forget(h.Path(path))
	return unlessMissing(os.Remove(h.Path(path)))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
