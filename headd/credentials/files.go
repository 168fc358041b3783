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
type fileStore string

type entryFile struct {
	Version  int            `json:"version"`
	Revision int            `json:"revision"`
	Data     map[string]any `json:"data"`
}

func (f fileStore) place(name entryName) string {
	return filepath.Join(string(f), string(name)+".json")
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
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(string(f), "lock"))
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
	return renameio.WriteFile(f.place(name), append(content, '\n'), 0o600, renameio.WithTempDir(string(f)))
}

func (f fileStore) remove(_ context.Context, name entryName) error {
	return os.RemoveAll(f.place(name))
}
