package link

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
)

var (
	errRenewalDue = hpcv1.Refuse(hpcv1.Reason_REASON_CERTIFICATE_LAPSED, "the node's certificate is due for renewal")
	errSilent     = errors.New("the head has gone silent")
)

// Agent is the other side of a Link.
type Agent interface {
	// Report is the agent's state now. The link adds the protocol.
	Report() *hpcv1.SyncRequest
	// ReportChanged is ready when there is something new to report.
	ReportChanged() <-chan struct{}
	Receive(*hpcv1.SyncResponse) error
	Disconnected(cause error)
	SaveIdentity(*hpcv1.Identity) error
}

// Link keeps an agent in touch with the head.
type Link struct {
	Agent    Agent
	Identity *hpcv1.Identity
	// AdminSocket is used by the head's own agent, whose identity lists no heads.
	AdminSocket string
	// Perform, if set, answers the head's tasks, several at a time.
	Perform func(context.Context, *hpcv1.Task) *hpcv1.Answer

	// How many nodes the cluster may have, as last heard.
	nodes int
	// Whether it has several heads, and how long the last stream brought answers.
	several   bool
	servedFor time.Duration
	// Nil on a head.
	vigil *vigil
}

// Run reconnects until ctx ends.
func (l *Link) Run(ctx context.Context) {
	const firstRetry, lastRetry = 10 * time.Millisecond, 5 * time.Second
	// A head that has just started must not spend its time on turning thousands of eager nodes away.
	const pausePerNode = 100 * time.Microsecond
	retries := &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 1.4, RandomizationFactor: 0.4}
	for {
		began := time.Now()
		l.servedFor = 0
		err := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			l.Agent.Disconnected(err)
		}
		// One head that served this long was well, and the next is wanted at once.
		if l.servedFor > time.Second && l.several || time.Since(began) > hpcv1.Heartbeat {
			retries.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(retries.NextBackOff(), l.share(pausePerNode))):
		}
	}
}

// share is from one to three times so much for each node, and nothing for the head's own agent.
func (l *Link) share(perNode time.Duration) time.Duration {
	if len(l.Identity.GetHeads()) == 0 {
		return 0
	}
	all := time.Duration(l.nodes) * perNode
	return all + rand.N(2*all+1)
}

func (l *Link) connect(ctx context.Context) error {
	if len(l.Identity.GetHeads()) == 0 {
		connection, err := DialAdmin(l.AdminSocket)
		if err != nil {
			return err
		}
		defer connection.Close()
		return hpcv1.Plain(l.sync(ctx, hpcv1.NewNodeServiceClient(connection)))
	}
	pin, err := AuthorityPin(l.Identity)
	if err != nil {
		return err
	}
	l.vigil = &vigil{}
	err = withHead(l.Identity, pin, l.vigil, func(head hpcv1.NodeServiceClient) error { return l.sync(ctx, head) })
	if hpcv1.ReasonOf(err) != hpcv1.Reason_REASON_CERTIFICATE_LAPSED {
		return err
	}
	renewed, err := renew(ctx, l.Identity, pin)
	if err != nil {
		return err
	}
	l.Identity = renewed
	return l.Agent.SaveIdentity(renewed)
}

func (l *Link) sync(ctx context.Context, head hpcv1.NodeServiceClient) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Keepalives find a dead connection. This finds a head whose connection lives but which does not.
	const silenceLimit = 3 * hpcv1.Heartbeat
	silence := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	defer silence.Stop()
	stream, err := head.Sync(ctx)
	if err != nil {
		return err
	}
	sent := make(chan struct{})
	// The next stream must not share ReportChanged with this one's sender.
	defer func() { cancel(nil); <-sent }()
	go func() {
		defer close(sent)
		l.sendReports(ctx, stream)
	}()
	for since := (time.Time{}); ; since = cmp.Or(since, time.Now()) {
		response, err := stream.Recv()
		if !since.IsZero() {
			l.servedFor = time.Since(since)
		}
		if errors.Is(context.Cause(ctx), errSilent) {
			return errSilent
		}
		if err != nil {
			return err
		}
		silence.Reset(silenceLimit)
		if desired := response.GetDesired(); desired != nil {
			l.nodes, l.several = desired.MostNodes(), len(desired.GetHeads().GetAll()) > 1
			if l.several && l.vigil != nil {
				l.vigil.begin()
			}
		}
		if err := l.Agent.Receive(response); err != nil {
			return err
		}
		if err := l.followHeads(response.GetDesired().GetHeads().GetAll()); err != nil {
			return err
		}
		if task := response.GetTask(); task != nil && l.Perform != nil {
			// The head tells of an answer that does not arrive.
			go func() { _, _ = head.Reply(ctx, &hpcv1.ReplyRequest{Answer: l.Perform(ctx, task)}) }()
		}
		if renewalDue(l.Identity, response.GetTime().AsTime()) {
			return errRenewalDue
		}
	}
}

// followHeads saves a new list.
func (l *Link) followHeads(heads []*hpcv1.Host) error {
	var addresses []string
	for _, head := range heads {
		addresses = append(addresses, net.JoinHostPort(head.GetAddress(), strconv.Itoa(hpcv1.NodePort)))
	}
	before := l.Identity.GetHeads()
	if len(addresses) == 0 || len(before) == 0 || slices.Equal(addresses, before) {
		return nil
	}
	next := proto.CloneOf(l.Identity)
	next.Heads = addresses
	err := l.Agent.SaveIdentity(next)
	if err == nil {
		l.Identity = next
	}
	return err
}

// sendReports needs to return no error, as Recv gets the same one.
func (l *Link) sendReports(ctx context.Context, stream hpcv1.NodeService_SyncClient) {
	for {
		report := l.Agent.Report()
		report.Protocol = hpcv1.Protocol
		if stream.Send(report) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-l.Agent.ReportChanged():
		}
	}
}
