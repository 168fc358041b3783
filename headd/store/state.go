package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// ErrNotConfigured answers anything that needs a cluster before there is one.
var ErrNotConfigured = hpcv1.Refuse(hpcv1.Reason_REASON_NOT_CONFIGURED, "this head has no cluster yet; run 'hpcagent init -f FILE'")

// State is the cluster file, the ledger of nodes and the tokens.
type State struct {
	// Cluster and File are nil until the first Configure command.
	Cluster    *hpcv1.ClusterRecord
	File       *spec.Cluster
	Head       netip.Prefix
	Controller *hpcv1.Controller
	// Joined only grows, so that an agent can be sent just the end of it, until a removal starts the next epoch.
	Joined      []*hpcv1.Host
	Credentials *hpcv1.Credentials
	Audit       []*hpcv1.AuditRecord
	// These three are nil with one head.
	Applied *hpcv1.Applied
	Files   *hpcv1.HeadFiles
	Turn    *hpcv1.Turn
	// LeaseChanges grows whenever a lease or a pool's record changes.
	LeaseChanges uint64

	nodes         map[string]*hpcv1.NodeRecord
	tokens        map[string]*hpcv1.TokenRecord
	nameByKey     map[string]string
	nameByAddress map[string]string
	joinedInPool  map[string]int
	leases        map[string]*hpcv1.Lease
	poolRecords   map[string]*hpcv1.PoolRecord

	changes []change
}

func newState() *State {
	return &State{
		nodes: map[string]*hpcv1.NodeRecord{}, tokens: map[string]*hpcv1.TokenRecord{},
		nameByKey: map[string]string{}, nameByAddress: map[string]string{}, joinedInPool: map[string]int{},
		leases: map[string]*hpcv1.Lease{}, poolRecords: map[string]*hpcv1.PoolRecord{},
	}
}

// Node returns the ledger's line for a name, or nil.
func (s *State) Node(name string) *hpcv1.NodeRecord { return s.nodes[name] }

// NodeWithKey returns the node that joined with a public key, or nil.
func (s *State) NodeWithKey(key []byte) *hpcv1.NodeRecord { return s.nodes[s.nameByKey[string(key)]] }

// Token returns the token with that hash, or nil.
func (s *State) Token(hash []byte) *hpcv1.TokenRecord { return s.tokens[string(hash)] }

func (s *State) pool(name string) *hpcv1.Pool {
	for _, pool := range s.Cluster.GetPools() {
		if pool.GetName() == name {
			return pool
		}
	}
	return nil
}

// apply checks before it changes anything, so a refused command leaves no trace.
func (s *State) apply(command *hpcv1.Command) error {
	now := command.GetTime().AsTime()
	if s.Cluster == nil && command.GetConfigure() == nil {
		return ErrNotConfigured
	}
	switch change := command.GetChange().(type) {
	case *hpcv1.Command_Configure:
		return s.configure(change.Configure, now)
	case *hpcv1.Command_AddToken:
		return s.addToken(change.AddToken)
	case *hpcv1.Command_Join:
		return s.join(change.Join, now)
	case *hpcv1.Command_Controller:
		s.noteController(change.Controller)
		return nil
	case *hpcv1.Command_SetCredentials:
		return s.setCredentials(change.SetCredentials, now)
	case *hpcv1.Command_ChangeKeys:
		return s.changeKeys(change.ChangeKeys, now)
	case *hpcv1.Command_RemoveNodes:
		s.removeNamed(change.RemoveNodes, now)
		return nil
	case *hpcv1.Command_Order:
		s.order(change.Order, now)
		return nil
	case *hpcv1.Command_Scale:
		return s.scale(change.Scale, now)
	case *hpcv1.Command_PutFiles:
		s.putFiles(change.PutFiles)
		return nil
	case *hpcv1.Command_Turn:
		s.Turn = change.Turn
		s.record(turnBucket, onlyKey, s.Turn)
		return nil
	default:
		return errors.New("unknown command")
	}
}

// noteController keeps what a report leaves out: an agent that has just started does not know it all yet.
func (s *State) noteController(report *hpcv1.Controller) {
	merged := &hpcv1.Controller{
		Slurm: cmp.Or(report.GetSlurm(), s.Controller.GetSlurm()),
		Pools: s.Controller.GetPools(), Settings: s.Controller.GetSettings(), Admitted: s.Controller.GetAdmitted(),
		InCharge: s.Controller.GetInCharge(), Deposed: s.Controller.GetDeposed(),
	}
	if report.GetInCharge() != "" {
		merged.InCharge, merged.Deposed = report.GetInCharge(), report.GetDeposed()
	}
	if len(report.GetPools()) > 0 {
		merged.Pools, merged.Admitted = report.GetPools(), min(report.GetAdmitted(), uint32(len(s.Joined)))
		merged.Settings = report.GetSettings()
	}
	if !proto.Equal(s.Controller, merged) {
		s.Controller = merged
		s.record(controllerBucket, onlyKey, merged)
	}
}

func (s *State) record(bucket, key string, record proto.Message) {
	s.changes = append(s.changes, change{bucket, key, record})
}

func (s *State) putCluster(cluster *hpcv1.ClusterRecord) error {
	head, err := netip.ParsePrefix(cluster.GetHeadPrefix())
	if err != nil {
		return fmt.Errorf("the head's address: %w", err)
	}
	if s.File == nil || !bytes.Equal(cluster.GetFile(), s.Cluster.GetFile()) {
		file, err := ParseFile("the stored cluster file", cluster.GetFile())
		if err != nil {
			return err
		}
		s.File = file
	}
	s.Cluster, s.Head = cluster, head
	s.record(clusterBucket, onlyKey, cluster)
	return nil
}

// editCluster is for changes that leave the file and the head's address alone.
func (s *State) editCluster(edit func(*hpcv1.ClusterRecord)) {
	s.Cluster = proto.CloneOf(s.Cluster)
	edit(s.Cluster)
	s.record(clusterBucket, onlyKey, s.Cluster)
}

func (s *State) putNode(node *hpcv1.NodeRecord) {
	name := node.GetHost().GetName()
	if node.GetSequence() > 0 && s.nodes[name].GetSequence() == 0 {
		pool, _ := spec.SplitNodeName(name)
		s.joinedInPool[pool]++
		s.Joined = append(s.Joined, node.GetHost())
	}
	if len(node.GetPublicKey()) > 0 {
		s.nameByKey[string(node.GetPublicKey())] = name
	}
	s.nodes[name] = node
	s.nameByAddress[node.GetHost().GetAddress()] = name
	s.record(nodesBucket, name, node)
}

func (s *State) putToken(token *hpcv1.TokenRecord) {
	s.tokens[string(token.GetHash())] = token
	s.record(tokensBucket, string(token.GetHash()), token)
}

// dropNode makes a node's key and token a stranger's.
func (s *State) dropNode(node *hpcv1.NodeRecord, now time.Time) {
	s.addUsage(node, now)
	delete(s.nodes, node.GetHost().GetName())
	delete(s.nameByKey, string(node.GetPublicKey()))
	delete(s.nameByAddress, node.GetHost().GetAddress())
	s.record(nodesBucket, node.GetHost().GetName(), nil)
	s.dropToken(node.GetTokenHash())
}

func (s *State) dropToken(hash []byte) {
	delete(s.tokens, string(hash))
	s.record(tokensBucket, string(hash), nil)
}
