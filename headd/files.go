package headd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"hpcagent/headd/store"
	"hpcagent/proto/hpcv1"
)

const credentialsFolder = "credentials"

// sharedFiles stay files, which admins and programs read. With several heads the store has them too, and each head writes them out.
var sharedFiles = append([]string{credentialsFolder + "/consumer.json", credentialsFolder + "/management.json"}, hpcv1.ProvisionerFiles...)

func (d *Daemon) shareOwnFiles() error {
	files, err := hpcv1.ReadHeadFiles(d.config.StateDir, sharedFiles...)
	if err != nil {
		return err
	}
	return d.apply(&hpcv1.Command{Change: &hpcv1.Command_PutFiles{PutFiles: files}})
}

func (s adminService) ShareFiles(_ context.Context, request *hpcv1.ShareFilesRequest) (*hpcv1.ShareFilesResponse, error) {
	return &hpcv1.ShareFilesResponse{}, s.shareFiles(request.GetFiles().GetContents())
}

// shareFiles does nothing for a head that has always been alone.
func (d *Daemon) shareFiles(contents map[string][]byte) error {
	if d.heads.group.Load() == nil {
		return nil
	}
	if err := d.apply(&hpcv1.Command{Change: &hpcv1.Command_PutFiles{PutFiles: &hpcv1.HeadFiles{Contents: contents}}}); err != nil {
		return err
	}
	return d.mirrorFiles()
}

// mirrorFiles writes only what has changed in the store, as a file here may be newer and about to be shared.
func (d *Daemon) mirrorFiles() error {
	d.mirroring.Lock()
	defer d.mirroring.Unlock()
	var files *hpcv1.HeadFiles
	d.store.View(func(state *store.State) { files = state.Files })
	for name, content := range files.GetContents() {
		if path := filepath.Join(d.config.StateDir, name); slices.Contains(sharedFiles, name) && !bytes.Equal(content, d.mirrored.GetContents()[name]) {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))); err != nil {
				return err
			}
		}
	}
	d.mirrored = files
	return nil
}
