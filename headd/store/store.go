// Package store is the head's durable truth. Every write is a command, applied deterministically
// to the state in memory and committed together with whichever others are waiting.
package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"hpcagent/proto/hpcv1"
)

// Store holds the state and its file.
type Store struct {
	path     string
	db       *bbolt.DB
	onCommit func()

	// Held for reading by each write. With several heads, propose takes them.
	routeMutex sync.RWMutex
	propose    func(*hpcv1.Command) error

	// Held for writing until a batch is on disk, so no reader sees what a crash could take back.
	stateMutex sync.RWMutex
	state      *State
	broken     error

	queueMutex sync.Mutex
	queue      []*write
}

type write struct {
	command *hpcv1.Command
	err     error
	done    chan struct{}
}

// Open reads or creates the file at path. onCommit is called after each batch, and must not block.
func Open(path string, onCommit func()) (*Store, error) {
	if err := createIfMissing(path); err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	if err := checkWhole(path); err != nil {
		return nil, fmt.Errorf("%s is damaged and was left as it is: %w; move it away and use 'hpcagent restore'", path, err)
	}
	s := &Store{path: path, onCommit: onCommit}
	if err := s.open(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) open() error {
	db, err := bbolt.Open(s.path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return fmt.Errorf("open %s: %w", s.path, err)
	}
	state, err := load(db)
	if err != nil {
		return errors.Join(fmt.Errorf("read %s: %w", s.path, err), db.Close())
	}
	s.db, s.state = db, state
	return nil
}

// Close releases the file.
func (s *Store) Close() error {
	s.stateMutex.Lock()
	defer s.stateMutex.Unlock()
	return s.db.Close()
}

// Snapshot returns the file's content, with no write half done.
func (s *Store) Snapshot() ([]byte, error) {
	s.stateMutex.RLock()
	defer s.stateMutex.RUnlock()
	var content bytes.Buffer
	err := s.db.View(func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(&content)
		return err
	})
	return content.Bytes(), err
}

// View runs read on the state. The records in it are replaced, never changed, so read may keep them.
func (s *Store) View(read func(*State)) {
	s.stateMutex.RLock()
	defer s.stateMutex.RUnlock()
	read(s.state)
}

// Apply returns once the command is on disk, or has been refused and has changed nothing.
func (s *Store) Apply(command *hpcv1.Command) error {
	s.routeMutex.RLock()
	defer s.routeMutex.RUnlock()
	if s.propose != nil {
		return s.propose(command)
	}
	pending := &write{command: command, done: make(chan struct{})}
	s.queueMutex.Lock()
	s.queue = append(s.queue, pending)
	first := len(s.queue) == 1
	s.queueMutex.Unlock()
	// The first to queue commits for all who arrive while it waits for the batch before.
	if first {
		s.commitQueue()
		s.onCommit()
	}
	<-pending.done
	return pending.err
}

func (s *Store) commitQueue() {
	s.stateMutex.Lock()
	defer s.stateMutex.Unlock()
	s.queueMutex.Lock()
	batch := s.queue
	s.queue = nil
	s.queueMutex.Unlock()

	commands := make([]*hpcv1.Command, len(batch))
	for i, pending := range batch {
		commands[i] = pending.command
	}
	refusals, err := s.commit(commands, nil)
	for i, pending := range batch {
		pending.err = cmp.Or(err, refusals[i])
		close(pending.done)
	}
}

func (s *Store) commit(commands []*hpcv1.Command, upTo *hpcv1.Applied) (refusals []error, err error) {
	refusals = make([]error, len(commands))
	if s.broken != nil {
		return refusals, fmt.Errorf("write %s: %w", s.path, s.broken)
	}
	for i, command := range commands {
		if command != nil {
			refusals[i] = s.state.apply(command)
		}
	}
	if upTo != nil && (len(s.state.changes) > 0 || len(commands) == 0) {
		s.state.Applied = upTo
		s.state.record(appliedBucket, onlyKey, upTo)
	}
	changes := s.state.changes
	if s.state.changes = nil; len(changes) == 0 {
		return refusals, nil
	}
	if err = save(s.db, changes); err == nil {
		return refusals, nil
	}
	// Memory is now ahead of the disk.
	var onDisk *State
	if onDisk, s.broken = load(s.db); s.broken == nil {
		s.state = onDisk
	}
	return refusals, fmt.Errorf("write %s: %w", s.path, err)
}
