package headd

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

func TestAFloodIsTurnedAwayWhileNodesJoin(t *testing.T) {
	head := startHead(t, newFolder(t))
	token, flooder := head.token(t), net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(loopback(200))}}
	for count := range 200 {
		connection, err := flooder.DialContext(t.Context(), "tcp", token.Heads[0].String())
		require.NoError(t, err)
		defer connection.Close()
		if count >= maxConnectionsPerAddress {
			require.NoError(t, connection.SetReadDeadline(time.Now().Add(handshakeTimeLimit/2)))
			_, err := connection.Read(make([]byte, 1))
			require.False(t, err == nil || errors.Is(err, os.ErrDeadlineExceeded), "the head hangs up")
		}
	}
	assert.Equal(t, "compute-001", head.join(t, 60).GetName())

	stranger := hpcv1.NewNodeServiceClient(dialWith(t, token, trust.NewKey(), nil))
	_, err := stranger.Join(t.Context(), &hpcv1.JoinRequest{Secret: make([]byte, 2*maxNodeMessage)})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
}

func TestANodeFindsTheHeadAcrossManyNewAuthorities(t *testing.T) {
	head := startHead(t, newFolder(t))
	identity, first := head.join(t, 60), head.authority.Load().Certificate.Raw
	for version := range uint32(32) {
		_, err := head.admin.ChangeKeys(t.Context(), &hpcv1.ChangeKeysRequest{Step: hpcv1.KeyStep_KEY_STEP_REPLACE_AUTHORITY, Version: version})
		require.NoError(t, err)
	}
	agent := runAgent(t, head, identity)
	agent.await(t, func() bool { return agent.saved != nil })
	assert.NotEqual(t, first, agent.saved.GetAuthority())
	assert.Equal(t, head.authority.Load().Certificate.Raw, agent.saved.GetAuthority())
}
