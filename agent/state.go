package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	stateVersion = 1
	stateDir     = "/var/lib/hpcagent/agent"
	identityFile = stateDir + "/identity.json"
	desiredFile  = stateDir + "/desired.json"
	// One node a line, so that a join appends and rewrites nothing.
	joinedFile   = stateDir + "/joined"
	joinedHeader = "version 1\n"
)

// ErrNotMember means that this machine is in no cluster.
var ErrNotMember = errors.New("this machine is in no cluster; run 'hpcagent init' or 'hpcagent join' first")

// State is what an agent keeps on disk.
type State struct{ Host host.Host }

// IsHead reports whether an identity is a head's.
func IsHead(identity *hpcv1.Identity) bool { return spec.IsHead(identity.GetName()) }

// Identity has no name if this machine has not joined.
func (s State) Identity() (*hpcv1.Identity, error) {
	identity := &hpcv1.Identity{}
	return identity, s.read(identityFile, identity)
}

func (s State) memberIdentity() (*hpcv1.Identity, error) {
	identity, err := s.Identity()
	if err == nil && identity.GetName() == "" {
		return nil, ErrNotMember
	}
	return identity, err
}

// SaveIdentity replaces the identity.
func (s State) SaveIdentity(identity *hpcv1.Identity) error {
	identity.Version = stateVersion
	return s.write(identityFile, identity)
}

func (s State) saveDesired(desired *hpcv1.Desired) error {
	return s.write(desiredFile, &hpcv1.SavedDesired{Version: stateVersion, Desired: desired})
}

type versioned interface {
	proto.Message
	GetVersion() uint32
}

// read leaves message empty if there is no such file.
func (s State) read(path string, message versioned) error {
	if !s.Host.Exists(path) {
		return nil
	}
	content, err := s.Host.Read(path)
	if err != nil {
		return err
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(content), message); err != nil {
		// The parser's own message could quote a key.
		return fmt.Errorf("%s is damaged and was left as it is", path)
	}
	if message.GetVersion() != stateVersion {
		return fmt.Errorf("%s has format %d, and this hpcagent reads format %d; install a newer one", path, message.GetVersion(), stateVersion)
	}
	return nil
}

func (s State) write(path string, message versioned) error {
	content, err := protojson.MarshalOptions{Multiline: true}.Marshal(message)
	if err != nil {
		return err
	}
	return s.Host.Write(host.File{Path: path, Content: string(content), Mode: 0o600})
}

// Facts is what the head said last.
func (s State) Facts() (converge.Facts, error) {
	var saved hpcv1.SavedDesired
	if err := s.read(desiredFile, &saved); err != nil {
		return converge.Facts{}, err
	}
	facts := converge.Facts{Desired: saved.GetDesired()}
	content, err := s.Host.Read(joinedFile)
	if err != nil {
		return facts, err
	}
	for line := range strings.Lines(strings.TrimPrefix(content, joinedHeader)) {
		address, rest, _ := strings.Cut(line, " ")
		name, whole := strings.CutSuffix(rest, "\n")
		if _, err := netip.ParseAddr(address); err != nil || !whole {
			// A crash cut the last write short. The head sends the rest again.
			return facts, s.saveJoined(facts, 0, false)
		}
		facts.Joined = append(facts.Joined, &hpcv1.Host{Name: name, Address: address})
	}
	return facts, nil
}

// saveJoined stores facts.Joined. If it extends what is stored, only the nodes from that position on are written.
func (s State) saveJoined(facts converge.Facts, from int, extends bool) error {
	if !extends || from == 0 {
		return s.Host.Write(host.File{Path: joinedFile, Content: joinedHeader + host.AddressLines(facts.Joined)})
	}
	file, err := os.OpenFile(s.Host.Path(joinedFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return s.saveJoined(facts, 0, false)
	}
	_, err = file.WriteString(host.AddressLines(facts.Joined[from:]))
	// Only the head must never forget a node: its controller would drop that node's jobs.
	if err == nil && facts.IsHead() {
		err = file.Sync()
	}
	if errors.Join(err, file.Close()) != nil {
		return s.saveJoined(facts, 0, false)
	}
	return nil
}
