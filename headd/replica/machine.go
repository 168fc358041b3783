package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

// machine is the store as Raft's state machine. Raft plays its last snapshot and its log again at each start.
// The store passes over what it has, so that a head without a leader still has the newest that it knew.
type machine struct{ store *store.Store }

func (m machine) applied() (index uint64, isBlank bool) {
	m.store.View(func(state *store.State) { index, isBlank = state.Applied.GetIndex(), state.Cluster == nil })
	return index, isBlank
}

func (m machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch ends the daemon if it cannot follow the log, as this head would otherwise differ from the others.
func (m machine) ApplyBatch(entries []*raft.Log) []any {
	commands, results := make([]*hpcv1.Command, len(entries)), make([]any, len(entries))
	applied, _ := m.applied()
	for i, entry := range entries {
		if entry.Type != raft.LogCommand || entry.Index <= applied {
			continue
		}
		commands[i] = &hpcv1.Command{}
		if err := proto.Unmarshal(entry.Data, commands[i]); err != nil || commands[i].GetChange() == nil {
			panic(fmt.Sprintf("entry %d of the heads' log is damaged, or from a newer hpcagent", entry.Index))
		}
	}
	refusals, err := m.store.Commit(commands, entries[len(entries)-1].Index)
	if err != nil {
		panic(err)
	}
	for i, refusal := range refusals {
		results[i] = refusal
	}
	return results
}

// Snapshot is the index that the store has reached, and then its file.
func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	applied, _ := m.applied()
	content, err := m.store.Snapshot()
	return snapshot(append(binary.BigEndian.AppendUint64(nil, applied), content...)), err
}

func (m machine) Restore(from io.ReadCloser) error {
	var index uint64
	err := binary.Read(from, binary.BigEndian, &index)
	content, readErr := io.ReadAll(from)
	if applied, isBlank := m.applied(); err != nil || readErr != nil || index <= applied && !isBlank {
		return errors.Join(err, readErr)
	}
	return m.store.Replace(content)
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
