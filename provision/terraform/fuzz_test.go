package terraform

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func stateWith(instances string) []byte {
	return []byte(`{"version": 4, "resources": [{"mode": "managed", "type": "t", "name": "n", "instances": [` + instances + `]}]}`)
}

func TestAdoptingKeepsWhatWasOnlyDoneHere(t *testing.T) {
	one := func(key, id string) string { return `{"index_key": "` + key + `", "attributes": {"id": "` + id + `"}}` }
	base := stateWith(one("head", "1") + "," + one("old rule", "2") + "," + one("node", "3"))
	ours := stateWith(one("head", "4") + "," + one("new rule", "5") + "," + one("node", "3"))
	theirs := stateWith(one("head", "1") + "," + one("old rule", "2") + "," + one("their node", "6"))
	merged, err := mergeStates(base, ours, theirs)
	require.NoError(t, err)
	assert.JSONEq(t, string(stateWith(one("head", "4")+","+one("new rule", "5")+","+one("their node", "6"))), string(merged))
}

func FuzzTerraformsOutput(f *testing.F) {
	f.Add([]byte(`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "no"}}` + "\nError: plain\n"))
	f.Add(stateWith(`{"index_key": 0, "attributes": {"id": "a"}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		require.NotEmpty(t, readEvents(bytes.NewReader(output), func(seen event) { _ = seen.resource().String() }))
		if merged, err := mergeStates(nil, output, output); err == nil {
			_, _, err = readInstances(merged)
			require.NoError(t, err)
		}
	})
}
