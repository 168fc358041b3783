// Package store is the head's durable truth. Every write is a command, applied deterministically
// to the state in memory and committed together with whichever others are waiting.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"hpcagent/proto/hpcv1"
)

// Store holds the state and its file.
type Store struct {
	db       *bbolt.DB
	onCommit func()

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
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	state, err := load(db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), db.Close())
	}
	return &Store{db: db, state: state, onCommit: onCommit}, nil
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }

// Snapshot returns the file's content, with no write half done.
func (s *Store) Snapshot() ([]byte, error) {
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

	err := s.broken
	if err == nil {
		err = s.commit(batch)
	}
	for _, pending := range batch {
		if err != nil {
			pending.err = fmt.Errorf("write %s: %w", s.db.Path(), err)
		}
		close(pending.done)
	}
}

func (s *Store) commit(batch []*write) error {
	for _, pending := range batch {
		pending.err = s.state.apply(pending.command)
	}
	changes := s.state.changes
	s.state.changes = nil
	if len(changes) == 0 {
		return nil
	}
	err := save(s.db, changes)
	if err != nil {
		// Memory is now ahead of the disk.
		var onDisk *State
		if onDisk, s.broken = load(s.db); s.broken == nil {
			s.state = onDisk
		}
	}
	return err
}
