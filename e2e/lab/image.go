package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Built images stay here between runs.
const cache = "/var/cache/hpcagent-lab"

const (
	systemPackages = "systemd systemd-sysv dbus udev kmod linux-image-cloud-amd64 initramfs-tools cloud-init netplan.io " +
		"openssh-server sudo iproute2 nftables curl procps e2fsprogs"
	clusterPackages = " munge slurmctld slurmd slurm-client nfs-kernel-server nfs-common openmpi-bin libopenmpi-dev gcc libc6-dev"

	kernelOptions = "root=/dev/vda1 rw quiet mitigations=off console=ttyS0"
)

// Image is a Debian system as its packages leave it. Like many real images, it has the munge key that the package made.
type Image struct {
	Suite    string
	packages string
	mutex    sync.Mutex
}

// The images. Blank has no Slurm, munge, NFS or MPI.
var (
	Debian13 = &Image{Suite: "trixie", packages: systemPackages + clusterPackages}
	Debian12 = &Image{Suite: "bookworm", packages: systemPackages + clusterPackages}
	Blank    = &Image{Suite: "trixie", packages: systemPackages}
)

// Arguments: the result, suite, packages.
const rootScript = `
mmdebstrap --quiet --variant=minbase --include="$3" "$2" "$1"
cd "$1"
rm -f etc/ssh/ssh_host_* etc/hostname
: >etc/machine-id
: >etc/resolv.conf
echo '127.0.0.1 localhost' >etc/hosts
echo 'datasource_list: [NoCloud]' >etc/cloud/cloud.cfg.d/90-lab.cfg
chroot . systemctl -q enable systemd-networkd
chroot . systemctl -q disable apt-daily.timer apt-daily-upgrade.timer
if [ -e usr/sbin/munged ]; then chroot . systemctl -q disable slurmctld slurmd nfs-server; fi
`

// Arguments: the result, the root folder, kernel options.
const diskScript = `
truncate -s 6G "$1"
echo start=2048,bootable | sfdisk --quiet "$1"
mke2fs -q -t ext4 -O ^metadata_csum_seed -E offset=1048576,nodiscard -d "$2" "$1" 6000M
dd if=/usr/lib/grub/i386-pc/boot.img of="$1" bs=440 count=1 conv=notrunc
printf 'linux /vmlinuz %s\ninitrd /initrd.img\nboot\n' "$3" >"$1.cfg"
grub-mkimage -O i386-pc -p '(hd0,msdos1)/' -c "$1.cfg" biosdisk part_msdos ext2 linux | dd of="$1" seek=1 conv=notrunc
rm "$1.cfg"
`

func (i *Image) root() string {
	recipe := sha256.Sum256([]byte(i.packages + rootScript + diskScript))
	return filepath.Join(cache, fmt.Sprintf("%s-%x", i.Suite, recipe[:4]))
}

func (i *Image) build(ctx context.Context) error {
	return i.make(ctx, i.root(), rootScript, i.Suite, i.packages)
}

// Disk returns the image as a disk that boots by itself, as a cloud image does.
func (i *Image) Disk(ctx context.Context) (string, error) {
	if err := i.build(ctx); err != nil {
		return "", err
	}
	return i.root() + ".raw", i.make(ctx, i.root()+".raw", diskScript, i.root(), kernelOptions)
}

func (i *Image) make(ctx context.Context, result, script string, args ...string) error {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if _, err := os.Stat(result); err == nil {
		return nil
	}
	partial := result + ".partial"
	script = `mkdir -p "${1%/*}"; rm -rf --one-file-system "$1"` + script
	if _, err := Output(exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh", partial}, args...)...)); err != nil {
		return fmt.Errorf("build %s: %w", result, err)
	}
	return os.Rename(partial, result)
}
