package provision

import (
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

func readGuestBinary() ([]byte, error) {
	binaries, err := LinuxBinaries()
	if err != nil {
		return nil, err
	}
	path, ok := binaries[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("this install has no lib/hpcagent/hpcagent-linux-%s beside its bin folder; install it with 'make install'", runtime.GOARCH)
	}
	return os.ReadFile(path)
}
