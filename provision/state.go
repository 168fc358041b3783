package provision

import (
	"encoding/json"
	"fmt"
	"net/netip"

	"hpcagent/proto/spec"
)

const stateVersion = 1

// state is what is kept of a cluster. It is saved before anything is made, so that half a cluster can be removed.
type state struct {
	shared
	// Folder is where the cluster file was, and so where its relative paths start.
	Folder string `json:"folder"`
	// Outdated is set from when another admin's file is first seen until this admin has fetched it.
	Outdated bool `json:"outdated,omitempty"`
	// Personal is set if this machine logs in with an admin's own key, and has no management key.
	Personal *personalKey `json:"personal,omitempty"`
}

// shared is the part that is the same for all admins.
type shared struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Serial grows with each copy that is left on the head.
	Serial int64 `json:"serial"`
	// Catalog is set if a catalog module makes the machines, and not 'up'.
	Catalog    bool   `json:"catalog,omitempty"`
	RotationID string `json:"rotation_id,omitempty"`
	// Ending is set while the catalog module is being destroyed.
	Ending bool `json:"ending,omitempty"`
	// Program is terraform or tofu, whichever ran last.
	Program string `json:"program,omitempty"`

	// File is the cluster file as the head last accepted it, and Revision the head's number for it.
	File     []byte `json:"file,omitempty"`
	Revision uint64 `json:"revision"`
	// Wanted is a file that is being put into effect.
	Wanted []byte `json:"wanted,omitempty"`

	// Machines lists the heads first. It is empty when the cluster is down.
	Machines []Machine `json:"machines"`
	// Leaving are machines that Wanted does not have, and that may still exist.
	Leaving []Machine `json:"leaving,omitempty"`
	// Removed are nodes that the file counts, but that an admin has taken out.
	Removed []string `json:"removed,omitempty"`
	// Elastic has the addresses that are kept for the nodes that come and go.
	Elastic map[string]netip.Addr `json:"elastic,omitempty"`
	// Base is the module's output for those. It is set for as long as the cloud may have any.
	Base json.RawMessage `json:"base,omitempty"`
	// SSHAddress reaches the head, which proves itself with HostKey.
	SSHAddress string `json:"ssh_address"`
	HostKey    string `json:"host_key"`
	DataDevice string `json:"data_device"`
	// HeadAllows is what the head's own firewall lets in, if that is known.
	HeadAllows []spec.AddressRange `json:"head_allows,omitempty"`
	// Pin is what new nodes' tokens pin. It is empty until the head has taken over, and again after 'down'.
	Pin []byte `json:"pin"`
	// Binaries has, by architecture, the SHA-256 of the build that the head serves to new nodes.
	Binaries map[string]string `json:"binaries"`
}

// Machine is one of a cluster's machines. It has no address until it is made, if the platform chooses that.
type Machine struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Flavor  string     `json:"flavor"`
	DiskGB  *int       `json:"disk_gb,omitempty"`
	// Image is the edition of its pool when the machine was made.
	Image string `json:"image,omitempty"`
	// Public is the host and port at which a login node or a further head takes SSH, and HostKey is such a head's.
	Public  string `json:"public,omitempty"`
	HostKey string `json:"host_key,omitempty"`
	// Made is the platform's id for the machine, and Known the one that it had when the head was last told of it.
	Made  string `json:"made,omitempty"`
	Known string `json:"known,omitempty"`
	// TokenHash is of the token that the known machine booted with.
	TokenHash []byte `json:"token_hash,omitempty"`
	// Secret is what a new machine of this name boots with. All have one while machines are being made,
	// as any may turn out to be missing. It counts for nothing unless one was made with it.
	Secret []byte `json:"secret,omitempty"`
}

// AddressText is empty while the machine has none.
func (m Machine) AddressText() string {
	text, _ := m.Address.MarshalText()
	return string(text)
}

func (m Machine) isNew() bool { return m.Known == "" || m.Made != m.Known }

// formed reports whether the head has taken over.
func (s *shared) formed() bool { return len(s.Pin) > 0 }

// hasData reports whether users may have written to the data disk.
func (s *shared) hasData() bool { return s.Revision > 0 }

func (s *shared) latestFile() []byte {
	if s.Wanted != nil {
		return s.Wanted
	}
	return s.File
}

// parseState reads into any of the forms of a state, and returns its latest cluster file.
func parseState(place string, content []byte, into any, common *shared) (*spec.Cluster, error) {
	if err := json.Unmarshal(content, into); err != nil {
		return nil, fmt.Errorf("%s is damaged and was left as it is: %w", place, err)
	}
	if common.Version != stateVersion {
		return nil, fmt.Errorf("%s has format %d, and this hpcagent reads format %d; install a newer one", place, common.Version, stateVersion)
	}
	if common.File != nil && common.Wanted != nil {
		if _, err := spec.Parse("the last cluster file in "+place, common.File); err != nil {
			return nil, err
		}
	}
	return spec.Parse("the cluster file in "+place, common.latestFile())
}

// accepted is the file that the head last took, or nil. Reading the state has shown that it is sound.
func (c *Cluster) accepted() *spec.Cluster {
	file, _ := spec.Parse("", c.state.File)
	return file
}
