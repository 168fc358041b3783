package headd

import (
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/agent/link"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

const threeHeads = "{version: 1, provider: {type: none}, head: {count: 3}, storage: {home: {server: files, path: /homes}}}"

type oneOfSeveral struct {
	testHead
	stop func()
}

func openHead(t *testing.T, folder string) oneOfSeveral {
	t.Helper()
	config := Config{StateDir: folder, AdminSocket: folder + "/s", PowerSocket: folder + "/p", Log: slog.New(slog.DiscardHandler)}
	daemon, err := Start(config)
	require.NoError(t, err)
	connection, err := link.DialAdmin(config.AdminSocket)
	require.NoError(t, err)
	stop := sync.OnceFunc(func() { _, _ = connection.Close(), daemon.Close() })
	t.Cleanup(stop)
	return oneOfSeveral{testHead{daemon, hpcv1.NewAdminServiceClient(connection)}, stop}
}

func shortFolder(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "h") //nolint:usetesting // The test's name would make the sockets' paths too long.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

// startHeads returns once all three have their votes. A node has joined before the further ones.
func startHeads(t *testing.T) []oneOfSeveral {
	t.Helper()
	heads := []oneOfSeveral{openHead(t, shortFolder(t))}
	_, err := heads[0].admin.Configure(t.Context(), &hpcv1.ConfigureRequest{File: []byte(threeHeads), HeadPrefix: loopback(50) + "/24"})
	require.NoError(t, err)
	heads[0].join(t, 60)
	for host := 51; host <= 52; host++ {
		response, err := heads[0].admin.CreateToken(t.Context(), &hpcv1.CreateTokenRequest{ForHead: true, Lifetime: durationpb.New(time.Hour)})
		require.NoError(t, err)
		token, _ := trust.ParseToken(response.GetToken())
		identity, err := link.Join(t.Context(), token, newcomer(host))
		require.NoError(t, err)
		folder := shortFolder(t)
		require.NoError(t, identity.GetSeat().Write(folder))
		heads = append(heads, openHead(t, folder))
		runAgent(t, heads[len(heads)-1].testHead, identity)
	}
	return heads
}

func (h oneOfSeveral) awaitLeader(t *testing.T) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := h.admin.Order(t.Context(), &hpcv1.OrderRequest{})
		return err == nil
	}, time.Minute, 50*time.Millisecond)
}

func TestATokenIsSpentOnceWhicheverHeadLeads(t *testing.T) {
	heads := startHeads(t)
	token := heads[2].token(t)
	first, err := link.Join(t.Context(), token, newcomer(61))
	require.NoError(t, err)
	assert.Equal(t, "compute-002", first.GetName())

	heads[0].stop()
	heads[1].awaitLeader(t)
	_, err = link.Join(t.Context(), token, newcomer(62))
	assert.Equal(t, hpcv1.Reason_REASON_TOKEN_SPENT, hpcv1.ReasonOf(err), err)
	assert.Equal(t, "compute-003", heads[2].join(t, 62).GetName())

	heads[1].stop()
	returned := openHead(t, heads[0].config.StateDir)
	returned.awaitLeader(t)
	assert.Equal(t, "compute-004", returned.join(t, 63).GetName())
}

func TestAHeadGoesOnAloneOnlyOnceAllOthersAreConfirmedGone(t *testing.T) {
	heads := startHeads(t)
	heads[1].join(t, 61)
	for _, head := range heads {
		head.stop()
	}
	last := openHead(t, heads[0].config.StateDir)
	confirm := func(names ...string) error {
		_, err := adminService{Daemon: last.Daemon}.ConfirmGone(t.Context(), &hpcv1.ConfirmGoneRequest{Names: names})
		return err
	}
	assert.ErrorContains(t, confirm("head2"), "'hpcagent node remove --gone head2 head3'")
	require.NoError(t, confirm("head2", "head3"))
	last.awaitLeader(t)
	assert.Equal(t, "compute-003", last.join(t, 62).GetName())
}

func TestOneOperationHasTheTurn(t *testing.T) {
	heads := startHeads(t)
	take := func(head int, request *hpcv1.TakeTurnRequest) (bool, error) {
		response, err := heads[head].admin.TakeTurn(t.Context(), request)
		return err == nil && !response.GetBusy(), err
	}
	taken, _ := take(1, &hpcv1.TakeTurnRequest{Id: "a"})
	assert.True(t, taken)
	heads[0].stop()
	heads[2].awaitLeader(t)
	taken, _ = take(2, &hpcv1.TakeTurnRequest{Id: "b"})
	assert.False(t, taken, "a turn outlasts an election")

	taken, _ = take(1, &hpcv1.TakeTurnRequest{Id: "c"})
	assert.True(t, taken, "a head follows itself")
	_, err := take(1, &hpcv1.TakeTurnRequest{Id: "a", Keep: true})
	assert.Equal(t, hpcv1.Reason_REASON_TURN_LOST, hpcv1.ReasonOf(err))
	_, err = heads[1].admin.ChangeKeys(metadata.AppendToOutgoingContext(t.Context(), hpcv1.TurnHeader, "a"), &hpcv1.ChangeKeysRequest{Step: hpcv1.KeyStep_KEY_STEP_STAGE_MUNGE})
	assert.Equal(t, hpcv1.Reason_REASON_TURN_LOST, hpcv1.ReasonOf(err))
}
