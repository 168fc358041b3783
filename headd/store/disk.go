package store

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
)

// The file has one bucket for each kind of record, whose values are protobuf messages.
const (
	formatVersion = "1"

	metaBucket        = "meta"
	clusterBucket     = "cluster"
	controllerBucket  = "controller"
	nodesBucket       = "nodes"
	tokensBucket      = "tokens"
	credentialsBucket = "credentials"
	auditBucket       = "audit"
	leasesBucket      = "leases"
	poolsBucket       = "pools"
	filesBucket       = "files"
	appliedBucket     = "applied"
	turnBucket        = "turn"

	versionKey = "version"
	onlyKey    = "current"
)

// change replaces one record, or with none deletes it.
type change struct {
	bucket, key string
	record      proto.Message
}

func save(db *bbolt.DB, changes []change) error {
	return db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
		if err != nil {
			return err
		}
		for _, change := range changes {
			if err := change.save(tx); err != nil {
				return err
			}
		}
		return meta.Put([]byte(versionKey), []byte(formatVersion))
	})
}

func (c change) save(tx *bbolt.Tx) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(c.bucket))
	if err != nil {
		return err
	}
	if c.record == nil {
		return bucket.Delete([]byte(c.key))
	}
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(c.record)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(c.key), value)
}

func load(db *bbolt.DB) (*State, error) {
	state := newState()
	err := db.View(func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if meta == nil {
			return nil
		}
		if version := string(meta.Get([]byte(versionKey))); version != formatVersion {
			return fmt.Errorf("it has format %q, and this hpcagent reads format %s; install a newer one", version, formatVersion)
		}
		return state.read(tx)
	})
	state.changes = nil
	return state, err
}

func (s *State) read(tx *bbolt.Tx) error {
	clusters, err := records[hpcv1.ClusterRecord](tx, clusterBucket)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		if err := s.putCluster(cluster); err != nil {
			return err
		}
	}
	if err := errors.Join(only(tx, controllerBucket, &s.Controller), only(tx, credentialsBucket, &s.Credentials),
		only(tx, filesBucket, &s.Files), only(tx, turnBucket, &s.Turn), only(tx, appliedBucket, &s.Applied)); err != nil {
		return err
	}
	if s.Audit, err = records[hpcv1.AuditRecord](tx, auditBucket); err != nil {
		return err
	}
	nodes, err := records[hpcv1.NodeRecord](tx, nodesBucket)
	if err != nil {
		return err
	}
	slices.SortFunc(nodes, func(a, b *hpcv1.NodeRecord) int { return int(a.GetSequence()) - int(b.GetSequence()) })
	for _, node := range nodes {
		s.putNode(node)
	}
	leases, leasesErr := records[hpcv1.Lease](tx, leasesBucket)
	for _, lease := range leases {
		s.putLease(lease)
	}
	pools, err := records[hpcv1.PoolRecord](tx, poolsBucket)
	for _, pool := range pools {
		s.poolRecords[pool.GetName()] = pool
	}
	if err := errors.Join(leasesErr, err); err != nil {
		return err
	}
	tokens, err := records[hpcv1.TokenRecord](tx, tokensBucket)
	for _, token := range tokens {
		s.putToken(token)
	}
	return err
}

type message[T any] interface {
	*T
	proto.Message
}

// only reads a bucket that has at most one record.
func only[T any, P message[T]](tx *bbolt.Tx, name string, into *P) error {
	all, err := records[T, P](tx, name)
	for _, record := range all {
		*into = record
	}
	return err
}

func records[T any, P message[T]](tx *bbolt.Tx, name string) ([]P, error) {
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return nil, nil
	}
	var all []P
	err := bucket.ForEach(func(key, value []byte) error {
		record := P(new(T))
		if err := proto.Unmarshal(value, record); err != nil {
			return fmt.Errorf("record %q in %s is damaged: %w", key, name, err)
		}
		all = append(all, record)
		return nil
	})
	return all, err
}
