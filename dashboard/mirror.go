package dashboard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
)

const (
	// Each look at the queue is work for slurmctld.
	queueEvery  = 5 * time.Second
	eventsEvery = 2 * time.Second
	// Longer than the head daemon waits for an agent, so that its own reason comes through.
	callLimit = 40 * time.Second
)

// mirror holds what the head daemon last said, for all tabs.
type mirror struct {
	// Nil while the connection is lost.
	connection            atomic.Pointer[grpc.ClientConn]
	status, queue, events document
}

func newMirror() *mirror {
	return &mirror{queue: document{wanted: make(chan struct{})}, events: document{wanted: make(chan struct{})}}
}

// follow keeps the status fresh until ctx ends, and calls reached at the first one.
func (m *mirror) follow(ctx context.Context, connect Connect, reached func()) error {
	reached = sync.OnceFunc(reached)
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 10 * time.Second
	var last *hpcv1.Status
	for {
		err := connect(func(connection *grpc.ClientConn) error {
			defer m.connection.Store(nil)
			return hpcv1.WatchStatus(ctx, connection, func(status *hpcv1.Status) bool {
				last = status
				pauses.Reset()
				m.connection.Store(connection)
				m.status.set(renderStatus(status, ""))
				reached()
				return true
			})
		})
		if last == nil {
			return err
		}
		m.status.set(renderStatus(last, fmt.Sprint(err)))
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// question is one call to the head daemon.
type question func(context.Context, hpcv1.AdminServiceClient) (proto.Message, error)

// refresh renews a document when a tab has asked for it, and then rests. While the connection is lost, the document stays as it is.
func (m *mirror) refresh(ctx context.Context, into *document, rest time.Duration, about question) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-into.wanted:
		}
		if m.connection.Load() == nil {
			continue
		}
		into.set(m.call(ctx, about))
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
	}
}

// call returns the answer as JSON. Any failure becomes an object with a "trouble", as an agent's own does.
func (m *mirror) call(ctx context.Context, about question) []byte {
	connection := m.connection.Load()
	if connection == nil {
		return renderTrouble(errors.New("the connection to the head is lost"))
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	answer, err := about(ctx, hpcv1.NewAdminServiceClient(connection))
	if err != nil {
		return renderTrouble(hpcv1.Plain(err))
	}
	body, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(answer)
	if err != nil {
		return renderTrouble(err)
	}
	return body
}

func ask(name string, task *hpcv1.Task) question {
	return func(ctx context.Context, head hpcv1.AdminServiceClient) (proto.Message, error) {
		response, err := head.Ask(ctx, &hpcv1.AskRequest{Names: []string{name}, Task: task})
		if err != nil {
			return nil, err
		}
		if len(response.GetAnswers()) == 0 {
			return nil, errors.New("the head daemon gave no answer")
		}
		answer := response.GetAnswers()[0]
		answer.Id = 0 // or else no two would be alike
		return answer, nil
	}
}

func askQueue(ctx context.Context, head hpcv1.AdminServiceClient) (proto.Message, error) {
	return ask("", &hpcv1.Task{Kind: &hpcv1.Task_Queue{Queue: &hpcv1.QueueTask{}}})(ctx, head)
}

func readEvents(ctx context.Context, head hpcv1.AdminServiceClient) (proto.Message, error) {
	return head.ReadEvents(ctx, &hpcv1.ReadEventsRequest{})
}
