package store

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2"

	"hpcagent/proto/hpcv1"
)

// Replicate holds all writes back while open runs. From then on Apply passes them to what open returns, which must see to their Commit.
func (s *Store) Replicate(open func() (propose func(*hpcv1.Command) error, err error)) error {
	s.routeMutex.Lock()
	defer s.routeMutex.Unlock()
	propose, err := open()
	if err == nil {
		s.propose = propose
	}
	return err
}

// Commit applies commands that the heads have agreed on, up to an index of their log, and returns each one's refusal.
// It passes over those that are nil. With none it only sets the index.
func (s *Store) Commit(commands []*hpcv1.Command, index uint64) (refusals []error, err error) {
	defer s.onCommit()
	s.stateMutex.Lock()
	defer s.stateMutex.Unlock()
	return s.commit(commands, &hpcv1.Applied{Index: index})
}

// Replace makes the store what another's Snapshot was.
func (s *Store) Replace(content []byte) error {
	defer s.onCommit()
	s.stateMutex.Lock()
	defer s.stateMutex.Unlock()
	if err := renameio.WriteFile(s.path, content, 0o600, renameio.WithTempDir(filepath.Dir(s.path))); err != nil {
		return fmt.Errorf("write %s: %w", s.path, err)
	}
	s.broken = errors.Join(s.db.Close(), s.open())
	return s.broken
}
