package headd

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

// turnLapse is how long a turn lasts without a word, also after an election.
const turnLapse = 10 * time.Second

var errTurnLost = hpcv1.Refuse(hpcv1.Reason_REASON_TURN_LOST, "a command on another head has taken over while this one was out of touch; run this again")

type turnKeeper struct {
	mutex  sync.Mutex
	keptAt time.Time
}

func (d *Daemon) currentTurn() (turn *hpcv1.Turn) {
	d.store.View(func(state *store.State) { turn = state.Turn })
	return turn
}

// TakeTurn leaves it to a head's own lock to keep its commands apart, so a head may always follow itself.
func (s adminService) TakeTurn(ctx context.Context, request *hpcv1.TakeTurnRequest) (*hpcv1.TakeTurnResponse, error) {
	s.turns.mutex.Lock()
	defer s.turns.mutex.Unlock()
	turn, head, next := s.currentTurn(), callerOf(ctx).name(), &hpcv1.Turn{}
	lapsed := time.Since(s.turns.keptAt) > turnLapse && time.Since(s.heads.reign.Load().began) > turnLapse
	switch isOwn := turn.GetId() == request.GetId(); {
	case len(s.published.current().cluster.GetHeads()) == 0 || request.GetRelease() && !isOwn:
		return &hpcv1.TakeTurnResponse{}, nil
	case request.GetRelease():
	case isOwn:
		s.turns.keptAt = time.Now()
		return &hpcv1.TakeTurnResponse{}, nil
	case request.GetKeep() && turn != nil:
		return nil, errTurnLost
	case turn.GetId() != "" && turn.GetHead() != head && !lapsed:
		return &hpcv1.TakeTurnResponse{Busy: true}, nil
	default:
		next, s.turns.keptAt = &hpcv1.Turn{Id: request.GetId(), Head: head}, time.Now()
	}
	return &hpcv1.TakeTurnResponse{}, s.apply(&hpcv1.Command{Change: &hpcv1.Command_Turn{Turn: next}})
}

// checkTurn refuses a call of an operation that another has followed.
func (d *Daemon) checkTurn(ctx context.Context) error {
	for _, id := range metadata.ValueFromIncomingContext(ctx, hpcv1.TurnHeader) {
		if turn := d.currentTurn(); turn != nil && turn.GetId() != id {
			return errTurnLost
		}
	}
	return nil
}
