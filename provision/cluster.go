package provision

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

const (
	stateVersion = 1
	stateFile    = "state.json"
)

// state is what is kept of a cluster. It is saved before anything is made, so that half a cluster can be removed.
type state struct {
	Version int `json:"version"`
	// File is the cluster file as the head last accepted it, and Revision the head's number for it.
	File     []byte `json:"file"`
	Revision uint64 `json:"revision"`
	// Image is the file's, with a relative path made absolute.
	Image string `json:"image"`
	// Machines lists the head first. It is empty when the cluster is down.
	Machines []Machine `json:"machines"`
	// SSHAddress reaches the head, which proves itself with HostKey.
	SSHAddress string `json:"ssh_address"`
	HostKey    string `json:"host_key"`
	// Handover is nil once the head has taken over.
	Handover *handover `json:"handover,omitempty"`
}

// Machine is one of a cluster's machines.
type Machine struct {
	Name      string     `json:"name"`
	Address   netip.Addr `json:"address"`
	Flavor    string     `json:"flavor"`
	TokenHash []byte     `json:"token_hash,omitempty"`
}

// handover holds the secrets that are needed only until the head runs.
type handover struct {
	EnrolmentKey []byte `json:"enrolment_key"`
	// ThrowawayKey is the public half of the host key in the head's user-data.
	ThrowawayKey string `json:"throwaway_key"`
	// HostKey is the private half of the key that replaces it.
	HostKey  string            `json:"host_key"`
	UserData map[string]string `json:"user_data"`
}

// Cluster is a cluster as the admin's machine knows it.
type Cluster struct {
	Name string
	// File is nil for a cluster that was never brought up.
	File *spec.Cluster

	workspace Workspace
	state     state
}

func (c *Cluster) path(name string) string { return filepath.Join(c.workspace.Folder, c.Name, name) }

func (c *Cluster) load() error {
	c.state, c.File = state{}, nil
	content, err := os.ReadFile(c.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(content, &c.state); err != nil {
		return fmt.Errorf("%s is damaged and was left as it is: %w", c.path(stateFile), err)
	}
	if c.state.Version != stateVersion {
		return fmt.Errorf("%s has format %d, and this hpcagent reads format %d; install a newer one", c.path(stateFile), c.state.Version, stateVersion)
	}
	c.File, err = spec.Parse("the cluster file in "+c.path(stateFile), c.state.File)
	return err
}

func (c *Cluster) save() error {
	c.state.Version = stateVersion
	content, err := json.MarshalIndent(c.state, "", "  ")
	if err != nil {
		return err
	}
	return c.write(stateFile, content)
}

func (c *Cluster) write(name string, content []byte) error {
	return renameio.WriteFile(c.path(name), content, 0o600, renameio.WithTempDir(c.path("")))
}

// lock keeps other changes out, and reads the state again, as one may just have ended.
func (c *Cluster) lock() (unlock func(), err error) {
	if err := os.MkdirAll(c.path(""), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(c.path("lock"))
	unlock = func() { _ = lock.Close() }
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another 'hpcagent up' or 'down' is working on cluster %s", c.Name)
	}
	if err == nil {
		err = c.load()
	}
	if err != nil {
		unlock()
	}
	return unlock, err
}

// Machines lists the machines, the head first. There are none when the cluster is down.
func (c *Cluster) Machines() []Machine { return c.state.Machines }

func (c *Cluster) machineNames() []string {
	names := make([]string, len(c.state.Machines))
	for i, machine := range c.state.Machines {
		names[i] = machine.Name
	}
	return names
}

// Source returns the cluster file that the cluster last came up with.
func (c *Cluster) Source() Source {
	return Source{Text: c.state.File, File: c.File, Image: c.state.Image}
}

func (c *Cluster) vms() *local.Cluster { return c.vmsFor(c.Source()) }

func (c *Cluster) vmsFor(source Source) *local.Cluster {
	return &local.Cluster{Folder: c.path(""), Cache: c.workspace.Cache, File: source.File, Image: source.Image}
}

// Running counts the machines that are switched on.
func (c *Cluster) Running() int {
	running := 0
	for _, machine := range c.state.Machines {
		if c.vms().Running(machine.Name) {
			running++
		}
	}
	return running
}

// Homes returns where the homes are stored, or "" if there are none.
func (c *Cluster) Homes() string { return c.vms().Homes() }

func (c *Cluster) checkUp() error {
	if len(c.state.Machines) == 0 {
		return fmt.Errorf("cluster %s is down; 'hpcagent up' brings it back", c.Name)
	}
	return nil
}
