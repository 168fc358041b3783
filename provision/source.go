package provision

import (
	"path/filepath"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

// Source is a cluster file.
type Source struct {
	Text []byte
	File *spec.Cluster
	// Folder is where its relative paths start.
	Folder string
	// Stored is set if the user gave no file, and so means the cluster's latest.
	Stored bool
}

// NewSource parses the file at path, whose content is text.
func NewSource(path string, text []byte) (Source, error) {
	file, err := spec.Parse(path, text)
	if err != nil {
		return Source{}, err
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	return Source{Text: text, File: file, Folder: folder}, err
}

// localImage is File.Image, with a relative path made absolute.
func (s Source) localImage() string {
	if image := s.File.Image; local.IsImageFile(image) && !filepath.IsAbs(image) {
		return filepath.Join(s.Folder, image)
	}
	return s.File.Image
}
