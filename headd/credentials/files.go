package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const fileFormat = 1

// fileStore is a folder with a private file for each entry.
type fileStore struct {
	folder string
	// Unless nil, it must accept each file first.
	before func(name string, content []byte) error
}

// BeforeWriting lets accept see and refuse each file that the keeper is about to write. With Vault there are none.
func (k *Keeper) BeforeWriting(accept func(name string, content []byte) error) {
	if files, ok := k.store.(fileStore); ok {
		k.store = fileStore{files.folder, accept}
	}
}

type entryFile struct {
	Version  int            `json:"version"`
	Revision int            `json:"revision"`
	Data     map[string]any `json:"data"`
}

func (f fileStore) place(name entryName) string {
	return filepath.Join(f.folder, string(name)+".json")
}

func (f fileStore) close() {}

func (f fileStore) read(_ context.Context, name entryName) (entry, error) {
	content, err := os.ReadFile(f.place(name))
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, nil
	} else if err != nil {
		return entry{}, err
	}
	var file entryFile
	// The parser's own message could quote a secret.
	if json.Unmarshal(content, &file) != nil {
		return entry{}, fmt.Errorf("%s is damaged and was left as it is; without it, 'hpcagent rotate' writes a new one", f.place(name))
	}
	if file.Version != fileFormat {
		return entry{}, fmt.Errorf("%s has format %d, and this hpcagent reads format %d; install a newer one", f.place(name), file.Version, fileFormat)
	}
	return entry{file.Revision, file.Data}, nil
}

func (f fileStore) write(ctx context.Context, name entryName, next entry) error {
	if err := os.MkdirAll(f.folder, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(f.folder, "lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if old, err := f.read(ctx, name); err != nil {
		return err
	} else if old.version != next.version {
		return errConflict
	}
	content, err := json.MarshalIndent(entryFile{fileFormat, next.version + 1, next.fields}, "", "  ")
	if err != nil {
		return err
	}
	if content = append(content, '\n'); f.before != nil {
		if err := f.before(filepath.Base(f.place(name)), content); err != nil {
			return err
		}
	}
	return renameio.WriteFile(f.place(name), content, 0o600, renameio.WithTempDir(f.folder))
}

func (f fileStore) remove(_ context.Context, name entryName) error {
	return os.RemoveAll(f.place(name))
}
