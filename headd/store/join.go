package store

import (
	"bytes"
	"cmp"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

func (s *State) addToken(token *hpcv1.TokenRecord) error {
	if token.GetForHead() {
		_, err := s.vacantPlace()
		if err == nil {
			s.putToken(token)
		}
		return err
	}
	if s.File.Provisioned() {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST,
			"'hpcagent up' makes this cluster's machines and their tokens; 'token' is for provider none")
	}
	token = proto.CloneOf(token)
	var names []string
	for _, pool := range s.Cluster.GetPools() {
		names = append(names, pool.GetName())
	}
	if token.GetPool() == "" && len(names) == 1 {
		token.Pool = names[0]
	}
	pool := s.pool(token.GetPool())
	if pool == nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "choose a pool with --pool; there are: %s", strings.Join(names, ", "))
	}
	if _, err := s.nextName(pool); err != nil {
		return err
	}
	s.putToken(token)
	return nil
}

func (s *State) nextName(pool *hpcv1.Pool) (string, error) {
	joined := s.joinedInPool[pool.GetName()]
	if joined >= int(pool.GetCount()) {
		return "", hpcv1.Refuse(hpcv1.Reason_REASON_POOL_FULL,
			"pool %s is full with %d nodes; raise its count and run 'hpcagent apply -f FILE'", pool.GetName(), joined)
	}
	// The place of a node that was removed is filled first.
	index := joined + 1
	if s.Cluster.GetEpoch() > 0 {
		index = 1
	}
	for s.Node(spec.NodeName(pool.GetName(), index)) != nil {
		index++
	}
	return spec.NodeName(pool.GetName(), index), nil
}

// CheckToken says whether a key may use a token. A key that already has is told so by repeat.
func (s *State) CheckToken(hash, key []byte, now time.Time) (repeat bool, err error) {
	token := s.Token(hash)
	if token == nil {
		return false, hpcv1.Refuse(hpcv1.Reason_REASON_TOKEN_UNKNOWN,
			"wrong token: this head did not make it; get one with 'hpcagent token' on the head")
	}
	switch holder := s.holderOf(token); {
	case len(holder) > 0 && bytes.Equal(holder, key):
		return true, nil
	case len(holder) > 0:
		return false, hpcv1.Refuse(hpcv1.Reason_REASON_TOKEN_SPENT,
			"token already spent: %s joined with it; each node needs its own from 'hpcagent token'", token.GetNode())
	case now.After(token.GetExpires().AsTime()):
		return false, hpcv1.Refuse(hpcv1.Reason_REASON_TOKEN_EXPIRED,
			"token expired at %s; get a new one with 'hpcagent token' on the head", token.GetExpires().AsTime().Format(time.RFC3339))
	}
	return false, nil
}

// holderOf returns the key that has spent a token, or nil.
func (s *State) holderOf(token *hpcv1.TokenRecord) []byte {
	if token.GetForHead() {
		return s.HeadRecord(token.GetNode()).GetPublicKey()
	}
	return s.Node(token.GetNode()).GetPublicKey()
}

// HeadWithKey returns the head that joined with a public key, or nil.
func (s *State) HeadWithKey(key []byte) *hpcv1.HeadRecord {
	return s.FindHead(func(head *hpcv1.HeadRecord) bool { return len(key) > 0 && bytes.Equal(head.GetPublicKey(), key) })
}

func (s *State) join(join *hpcv1.JoinCommand, now time.Time) error {
	if repeat, err := s.CheckToken(join.GetTokenHash(), join.GetPublicKey(), now); repeat || err != nil {
		return err
	}
	// A node that lost the reply to one token and was then given another keeps its name.
	if s.NodeWithKey(join.GetPublicKey()) != nil || s.HeadWithKey(join.GetPublicKey()) != nil {
		return nil
	}
	token := proto.CloneOf(s.Token(join.GetTokenHash()))
	if token.GetForHead() {
		return s.joinHead(token, join, now)
	}
	pool := s.pool(token.GetPool())
	if pool == nil {
		return hpcv1.Refuse(hpcv1.Reason_REASON_TOKEN_UNKNOWN, "wrong token: its pool %s no longer exists", token.GetPool())
	}
	if token.GetNode() == "" {
		var err error
		if token.Node, err = s.nextName(pool); err != nil {
			return err
		}
	}
	if err := s.checkAddress(token.GetNode(), join.GetAddress()); err != nil {
		return err
	}
	if err := s.fitPool(pool, join.GetMeasured()); err != nil {
		return err
	}
	s.putToken(token)
	planned, sequence := s.Node(token.GetNode()), uint32(len(s.Joined)+1)
	if s.leases[token.GetNode()] != nil {
		sequence = 0
	}
	s.putNode(&hpcv1.NodeRecord{
		Host:        &hpcv1.Host{Name: token.GetNode(), Address: join.GetAddress()},
		Incarnation: planned.GetIncarnation() + 1, Sequence: sequence, Since: cmp.Or(planned.GetSince(), timestamppb.New(now)),
		PublicKey: join.GetPublicKey(), SshHostKey: join.GetSshHostKey(), TokenHash: token.GetHash(), Measured: join.GetMeasured(),
	})
	return nil
}

func (s *State) checkAddress(name, address string) error {
	const wrong = hpcv1.Reason_REASON_WRONG_ADDRESS
	parsed, err := netip.ParseAddr(address)
	planned, holder := s.Node(name).GetHost().GetAddress(), s.nameByAddress[address]
	head := s.FindHead(func(head *hpcv1.HeadRecord) bool { return head.GetAddress() == address })
	if s.File.Provisioned() && spec.IsHead(name) {
		planned = s.HeadRecord(name).GetAddress()
	}
	switch {
	case err != nil || !s.Head.Contains(parsed):
		return hpcv1.Refuse(wrong, "wrong address: %s is outside the cluster's network %s", address, s.Head.Masked())
	case head == nil && parsed == s.Head.Addr():
		return hpcv1.Refuse(wrong, "wrong address: %s is the head; run 'join' on another machine", address)
	case head != nil && head.GetName() != name:
		return hpcv1.Refuse(wrong, "wrong address: %s belongs to %s", address, head.GetName())
	case planned != "" && planned != address:
		return hpcv1.Refuse(wrong, "wrong address: the token is for %s at %s, not for %s", name, planned, address)
	case holder != "" && holder != name:
		return hpcv1.Refuse(wrong, "wrong address: %s belongs to %s, which joined with another key", address, holder)
	}
	return nil
}

// fitPool checks a machine against its pool's shape. The pool's first machine sets that shape.
func (s *State) fitPool(pool *hpcv1.Pool, measured *hpcv1.Shape) error {
	if pool.GetShape() != nil {
		return pool.GetShape().Fits(pool.GetName(), measured)
	}
	shape := declare(s.File.Pool(pool.GetName()), measured)
	if err := shape.Fits(pool.GetName(), measured); err != nil {
		return err
	}
	cluster := proto.CloneOf(s.Cluster)
	for _, other := range cluster.GetPools() {
		if other.GetName() == pool.GetName() {
			other.Shape = shape
		}
	}
	return s.putCluster(cluster)
}
