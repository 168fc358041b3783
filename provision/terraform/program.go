package terraform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

// Installed where there is no other.
const pinnedVersion = "1.15.5"

// Finder looks for the program to run.
type Finder struct {
	// Chosen is the user's choice, by name or path. It is the only one tried.
	Chosen string
	// Earlier names the program that wrote the state, which the other may not be able to read.
	Earlier string
	Cache   string
	// Release is where to get one. Its version and folder are filled in.
	Release releases.ExactVersion
}

// Find takes Terraform or OpenTofu from the PATH, and otherwise installs Terraform for this user, checking HashiCorp's signature.
func (f Finder) Find(ctx context.Context, note func(string)) (string, error) {
	if f.Chosen != "" {
		path, err := exec.LookPath(f.Chosen)
		if err != nil {
			return "", err
		}
		return filepath.Abs(path)
	}
	folder := filepath.Join(f.Cache, "terraform-"+pinnedVersion)
	installed := filepath.Join(folder, "terraform")
	for _, name := range []string{f.Earlier, "terraform", "tofu", installed} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	note("neither terraform nor tofu is on the PATH; installing Terraform " + pinnedVersion + " in " + folder)
	if err := f.install(ctx, folder); err != nil {
		return "", fmt.Errorf("install Terraform: %w; put terraform or tofu on the PATH", err)
	}
	return installed, nil
}

func (f Finder) install(ctx context.Context, folder string) (err error) {
	release := f.Release
	release.Product, release.Version = product.Terraform, version.Must(version.NewVersion(pinnedVersion))
	if err := os.MkdirAll(f.Cache, 0o700); err != nil {
		return err
	}
	if release.InstallDir, err = os.MkdirTemp(f.Cache, "terraform-partial-"); err != nil {
		return err
	}
	if _, err = release.Install(ctx); err == nil {
		// Another 'up' may have been faster.
		if err = os.Rename(release.InstallDir, folder); errors.Is(err, os.ErrExist) {
			err = nil
		}
	}
	return errors.Join(err, os.RemoveAll(release.InstallDir))
}
