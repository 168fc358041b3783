package slurm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAJobWhoseCommandWasOnALostHeadIsAnOrphan(t *testing.T) {
	const (
		fromHeads     = "1 0 head 900\n2 0 head3 1000\n"
		batch         = "3 1 head 900\n"
		fromLoginNode = "4 0 login-001 900\n"
		sinceRestore  = "5 0 head 1001\n"
	)
	assert.Equal(t, []string{"1", "2"}, orphansAmong(fromHeads+batch+fromLoginNode+sinceRestore, time.Unix(1000, 0)))
}
