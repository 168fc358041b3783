package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// tool is a program, and the Debian package that has it.
type tool struct{ program, debianPackage string }

// Debian keeps mke2fs off an ordinary user's PATH.
const systemPath = "/usr/sbin:/sbin"

func emulator(arch string) tool {
	if arch == "arm64" {
		return tool{"qemu-system-aarch64", "qemu-system-arm"}
	}
	return tool{"qemu-system-x86_64", "qemu-system-x86"}
}

func imageTools(arch string) []tool {
	tools := []tool{{"mmdebstrap", "mmdebstrap"}, {"fakeroot", "fakeroot"}, {"mke2fs", "e2fsprogs"}}
	if os.Geteuid() != 0 {
		tools = append(tools, tool{"newuidmap", "uidmap"})
	}
	if arch != runtime.GOARCH {
		tools = append(tools, tool{"arch-test", "arch-test qemu-user-static"})
	}
	return tools
}

func checkTools(tools []tool) error {
	var programs, packages []string
	for _, tool := range tools {
		if _, err := exec.LookPath(tool.program); err != nil && !exists("/usr/sbin/"+tool.program) && !slices.Contains(programs, tool.program) {
			programs, packages = append(programs, tool.program), append(packages, tool.debianPackage)
		}
	}
	if len(programs) == 0 {
		return nil
	}
	return fmt.Errorf("this needs %s; on Debian run: sudo apt-get install %s", strings.Join(programs, ", "), strings.Join(packages, " "))
}

// run runs a program in a folder. When ctx ends, it and its children are interrupted and get time to clean up.
func run(ctx context.Context, folder, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = folder
	command.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":"+systemPath)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
	command.WaitDelay = time.Minute
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(program), err, LastLines(string(output), 8))
	}
	return nil
}

// LastLines is the end of a text, with no line break after it.
func LastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
