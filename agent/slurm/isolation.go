package slurm

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// probe tells a head that is cut off from one that has only lost the other heads.
func (w *Warden) probe(ctx context.Context, standing Standing) {
	var asked sync.WaitGroup
	var answered atomic.Bool
	var witnesses []string
	if !standing.Led {
		witnesses = witnessesOf(standing.Facts)
	}
	for _, address := range witnesses {
		asked.Go(func() {
			connection, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(hpcv1.BinaryPort)))
			if err == nil && connection.Close() == nil || errors.Is(err, syscall.ECONNREFUSED) {
				answered.Store(true)
			}
		})
	}
	asked.Wait()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if answered.Load() || len(witnesses) == 0 {
		w.aloneSince = time.Time{}
	} else if w.aloneSince.IsZero() {
		w.aloneSince = time.Now()
	}
}

// witnessesOf is empty without a fixed node that runs jobs, as one of two heads could then not tell which is cut off.
func witnessesOf(facts converge.Facts) (addresses []string) {
	const mostNodes = 16
	nodes := computing(facts, facts.Joined)
	if len(facts.AllHeads()) < 2 || len(nodes) == 0 && len(facts.AllHeads()) < len(spec.AllHeadNames()) {
		return nil
	}
	for _, machine := range slices.Concat(facts.AllHeads(), nodes[:min(len(nodes), mostNodes)]) {
		if machine.GetName() != facts.GetSelf().GetName() {
			addresses = append(addresses, machine.GetAddress())
		}
	}
	return addresses
}
