package hpcv1

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protojson"
)

// What one of several heads keeps in its folder, beside the store.
const (
	SeatFile   = "seat.json"
	RaftFolder = "raft"

	seatVersion = 1
)

// TurnHeader names the turn that a call is part of.
const TurnHeader = "hpcagent-turn"

// ReadSeat returns nil for a head that has always been the only one.
func ReadSeat(folder string) (*Seat, error) {
	path, seat := filepath.Join(folder, SeatFile), &Seat{}
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	// The parser's own message could quote the secret.
	case protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(content, seat) != nil:
		return nil, fmt.Errorf("%s is damaged and was left as it is; run 'hpcagent node replace' for this head on another", path)
	case seat.GetVersion() != seatVersion:
		return nil, fmt.Errorf("%s has format %d, and this hpcagent reads format %d; install a newer one", path, seat.GetVersion(), seatVersion)
	}
	return seat, nil
}

// Write makes the head with that folder one of several.
func (s *Seat) Write(folder string) error {
	s.Version = seatVersion
	content, err := protojson.Marshal(s)
	if err = errors.Join(err, os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(folder, SeatFile), content, 0o600, renameio.WithTempDir(folder))
}

// ReadHeadFiles returns those of the named files in a head's folder that exist.
func ReadHeadFiles(folder string, names ...string) (*HeadFiles, error) {
	files := &HeadFiles{Contents: map[string][]byte{}}
	for _, name := range names {
		if content, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			files.Contents[name] = content
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// ProvisionerFiles are those that 'up' leaves in the head's folder.
var ProvisionerFiles = []string{"provision.json", filepath.Base(AutoscalerEnvironment)}
