package backup

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hpcagent/proto/login"
	"hpcagent/proto/trust"
)

func TestABackupOpensWholeOrNotAtAll(t *testing.T) {
	first, second, stranger := login.NewKey(trust.NewKey()), login.NewKey(trust.NewKey()), login.NewKey(trust.NewKey())
	made := &Backup{File: []byte("file"), Files: map[string][]byte{"/state": trust.RandomBytes(1000)}}
	_, err := made.Seal("", nil)
	require.ErrorIs(t, err, ErrNoRecipient)
	sealed, err := made.Seal("", []string{first.Public(), second.Public()})
	require.NoError(t, err)
	opened, err := Open(bytes.NewReader(sealed), "", []byte(second.Private))
	require.NoError(t, err)
	assert.Equal(t, made, opened)
	_, err = Open(bytes.NewReader(sealed), "", []byte(stranger.Private))
	require.ErrorIs(t, err, ErrLocked)

	rapid.Check(t, func(t *rapid.T) {
		damaged, at := bytes.Clone(sealed), rapid.IntRange(0, len(sealed)-1).Draw(t, "at")
		if damaged[at]++; rapid.Bool().Draw(t, "cut") {
			damaged = damaged[:at]
		}
		_, err := Open(bytes.NewReader(damaged), "", []byte(first.Private))
		require.Error(t, err)
	})
}
