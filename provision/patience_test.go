package provision

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hpcagent/proto/hpcv1"
)

func TestUpGivesUpOnAMachineInTime(t *testing.T) {
	const local = "provider: {type: local}\n"
	for _, test := range []struct {
		name, file string
		state      hpcv1.MemberState
		someOff    bool
		limit      time.Duration
		words      string
	}{
		{"a local VM that hangs in its boot", local, hpcv1.MemberState_MEMBER_STATE_WAITING, false, 8 * time.Minute, "hpcagent logs NODE"},
		{"one that hangs later", local, hpcv1.MemberState_MEMBER_STATE_OFFLINE, false, 8 * time.Minute, "hpcagent logs NODE"},
		{"one that is off", local, hpcv1.MemberState_MEMBER_STATE_OFFLINE, true, failureGrace, "why"},
		{"a cloud's silent VM", onOVH, hpcv1.MemberState_MEMBER_STATE_WAITING, false, cloudBootLimit, "console in the cloud"},
		{"a step that fails", onOVH, hpcv1.MemberState_MEMBER_STATE_FAILED, false, failureGrace, "why"},
		{"a step that never ends", local, hpcv1.MemberState_MEMBER_STATE_CONFIGURING, false, formingLimit, "why"},
	} {
		t.Run(test.name, func(t *testing.T) {
			began := time.Now()
			patience := drafted(t, test.file).patience(failureGrace, began)
			status := &hpcv1.Status{Members: []*hpcv1.Member{{Host: &hpcv1.Host{Name: "compute-001"}, State: test.state, Reason: "why"}}}
			assert.NoError(t, patience.giveUp(status, test.someOff, began.Add(test.limit)))
			err := patience.giveUp(status, test.someOff, began.Add(test.limit+time.Second))
			assert.ErrorContains(t, err, "compute-001: why")
			assert.ErrorContains(t, err, test.words)
		})
	}
}
