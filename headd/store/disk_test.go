package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/proto/hpcv1"
)

// The file is a lone head's, with none of the records of several. It stands for what users have, so it is never written anew.
func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata")))
	store := open(t, filepath.Join(folder, "format-1.db"))
	state := store.state
	assert.Equal(t, "10.0.0.50/16", state.Head.String())
	assert.Equal(t, "munge key", string(state.Cluster.GetKeys().GetMunge()))
	assert.Equal(t, "enrolment key", string(state.Cluster.GetKeys().GetEnrolmentKey()))
	assert.EqualValues(t, 20001, state.Cluster.GetUsers()[0].GetId())
	assert.EqualValues(t, 7600, state.Cluster.GetPools()[0].GetShape().GetMemoryMib())
	assert.Equal(t, "24.11", state.Controller.GetSlurm().GetRelease())
	assert.Equal(t, "$2a$10$hash", state.Credentials.GetPasswordHash())
	assert.Equal(t, "set the password of user1", state.Audit[1].GetEvent())
	assert.Equal(t, "batch", state.Lease("elastic-001").GetBatch())
	assert.Equal(t, "fixed-001", state.NodeWithKey([]byte("node key")).GetHost().GetName())

	assert.Equal(t, hpcv1.Reason_REASON_TOKEN_SPENT, hpcv1.ReasonOf(store.Apply(join("spent", "another key", "10.0.0.60", machine))))
	require.NoError(t, store.Apply(join("unspent", "another key", "10.0.0.61", machine)))
	assert.Len(t, store.state.Joined, 2)
}
