package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/vishvananda/netns"
)

// Arguments: image, the host's folder, name, network namespace, then the cgroups to run in.
const containerScript = `
set -eu
image=$1 own=$2 name=$3 network=$4
shift 4
for cgroup; do mkdir -p "$cgroup"; echo $$ >"$cgroup/cgroup.procs"; done
mkdir -p "$own"/changes "$own"/work "$own"/root "${own%/*}"/shared /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn
mount -t overlay overlay -o "lowerdir=$image,upperdir=$own/changes,workdir=$own/work" "$own/root"
cd "$own/root"
if [ ! -s etc/machine-id ]; then
  systemd-id128 new >etc/machine-id
  echo "$name" >etc/hostname
  touch etc/cloud/cloud-init.disabled
  ssh-keygen -q -t ed25519 -N '' -f etc/ssh/ssh_host_ed25519_key
  systemctl -q --root=. mask systemd-networkd.service systemd-networkd.socket systemd-networkd-wait-online.service
fi
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
exec systemd-nspawn --quiet --boot --directory=. --machine="$name" --register=no --keep-unit \
  --resolv-conf=off --link-journal=no --console=passive --capability=CAP_NET_ADMIN --network-namespace-path="$network" \
  --bind="${own%/*}/shared:` + SharedPath + `"
`

type container struct {
	host      *Host
	image     *Image
	namespace netns.NsHandle
	cgroups   []string
}

// Container is a Kind that boots in a second and runs at full speed, but has no NFS and no cgroup controllers.
func Container(ctx context.Context, lab *Lab, host *Host, image *Image) (Machine, error) {
	namespace, err := newNamespace()
	if err != nil {
		return nil, err
	}
	hierarchies, err := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) {
		return mount.FSType != "cgroup2" && !strings.Contains(mount.VFSOptions, "name=systemd"), false
	})
	made := &container{host: host, image: image, namespace: namespace}
	for _, hierarchy := range hierarchies {
		// Two levels down, so that no controller is handed on.
		made.cgroups = append(made.cgroups, filepath.Join(hierarchy.Mountpoint, filepath.Base(lab.folder)+host.Name, "machine"))
	}
	return made, errors.Join(err,
		ip(ctx, lab.namespace, fmt.Sprintf("link add %s up master switch type veth peer name eth0 netns %s", host.Name, pathOf(namespace))),
		ip(ctx, namespace, "link set lo up", "link set eth0 up address "+host.mac(), "address add "+host.Address+"/24 dev eth0"))
}

func (c *container) process(ctx context.Context) *exec.Cmd {
	args := []string{"--mount", "sh", "-c", containerScript, "sh", c.image.root(), c.host.path("disk"), c.host.Name, pathOf(c.namespace)}
	return exec.CommandContext(ctx, "unshare", append(args, c.cgroups...)...)
}

// initPID finds the container's systemd among nspawn's children.
func (c *container) initPID() (int, error) {
	if c.host.running != nil {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", c.host.running.Pid))
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/comm"); string(name) == "systemd\n" {
				return strconv.Atoi(child)
			}
		}
	}
	return 0, fmt.Errorf("%s is not running", c.host.Name)
}

func (c *container) shell(ctx context.Context, script string) (*exec.Cmd, error) {
	pid, err := c.initPID()
	command := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd",
		"bash", "-ec", script)
	command.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root"}
	return command, err
}

func (c *container) rewind(ctx context.Context) error {
	c.host.PowerOff()
	return errors.Join(os.RemoveAll(c.host.path("disk")), c.host.PowerOn(ctx))
}

func (c *container) kill() {
	if pid, err := c.initPID(); err == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	} else {
		_ = c.host.running.Kill()
	}
	<-c.host.ended
	_ = c.removeCgroups()
}

func (c *container) removeCgroups() error {
	return Eventually(context.Background(), 10*time.Second, func() (err error) {
		for _, cgroup := range c.cgroups {
			var folders []string
			_ = filepath.WalkDir(filepath.Dir(cgroup), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					folders = append(folders, path)
				}
				return nil
			})
			for _, folder := range slices.Backward(folders) {
				err = errors.Join(err, os.Remove(folder))
			}
		}
		return err
	})
}

func (c *container) remove() error {
	c.host.PowerOff()
	return errors.Join(c.removeCgroups(), c.namespace.Close())
}
