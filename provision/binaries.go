package provision

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// LinuxBinaries finds the builds of hpcagent that came with this one, by architecture.
func LinuxBinaries() (map[string]string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	binaries := map[string]string{}
	for _, arch := range []string{"amd64", "arm64"} {
		path := filepath.Join(filepath.Dir(self), "../lib/hpcagent/hpcagent-linux-"+arch)
		if runtime.GOOS == "linux" && runtime.GOARCH == arch {
			binaries[arch] = self
		} else if _, err := os.Stat(path); err == nil {
			binaries[arch] = path
		}
	}
	return binaries, nil
}

// The nodes' user-data pins this copy's hash, so a resumed 'up' must upload it and no newer build.
const binaryFile = "hpcagent-linux"

// guestBinary is the build for the cluster's machines, and its SHA-256.
func (c *Cluster) guestBinary() (binary []byte, hash string, err error) {
	arch := runtime.GOARCH
	if c.File.OnCloud() {
		arch = "amd64"
	}
	binaries, err := LinuxBinaries()
	if err != nil {
		return nil, "", err
	}
	if binary, err = os.ReadFile(c.path(binaryFile)); err != nil && binaries[arch] == "" {
		return nil, "", fmt.Errorf("this install has no lib/hpcagent/hpcagent-linux-%s beside its bin folder; install it with 'make install'", arch)
	} else if err != nil {
		binary, err = os.ReadFile(binaries[arch])
	}
	return binary, fmt.Sprintf("%x", sha256.Sum256(binary)), err
}
