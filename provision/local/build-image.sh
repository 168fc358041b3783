#!/bin/bash
# Builds disk.raw, kernel and initrd in the current folder from Debian's packages. Needs no root.
# Arguments: suite, Debian architecture.
set -euo pipefail
suite=$1 arch=$2
export TMPDIR=${TMPDIR:-/var/tmp}

packages=(
  systemd systemd-sysv systemd-resolved libpam-systemd dbus udev kmod "linux-image-cloud-$arch" initramfs-tools zstd
  cloud-init netplan.io openssh-server sudo iproute2 iputils-ping netbase ca-certificates curl procps e2fsprogs less nano
  munge slurmctld slurmd slurm-client nfs-kernel-server nfs-common openmpi-bin libopenmpi-dev gcc g++ libc6-dev make
)

# A small initrd is quick to unpack, which counts under emulation.
prepare='
  mkdir -p "$1"/etc/initramfs-tools/conf.d "$1"/usr/share/initramfs-tools/modules.d
  echo MODULES=list >"$1"/etc/initramfs-tools/conf.d/local
  printf "%s\n" virtio_pci virtio_blk ext4 >"$1"/usr/share/initramfs-tools/modules.d/local
'

# The image keeps no key and no identity, and starts nothing that the agent starts or that calls out.
customize='
  set -e
  rm -f "$1"/etc/ssh/ssh_host_* "$1"/etc/munge/munge.key "$1"/etc/hostname
  : >"$1"/etc/machine-id
  echo "127.0.0.1 localhost" >"$1"/etc/hosts
  echo "/dev/vda / ext4 defaults 0 1" >"$1"/etc/fstab
  printf "%s\n" "datasource_list: [NoCloud]" "cloud_init_modules: [bootcmd, resizefs, set_hostname, ssh]" \
    "cloud_config_modules: []" "cloud_final_modules: [scripts_user]" >"$1"/etc/cloud/cloud.cfg.d/90-local.cfg
  printf "LLMNR=no\nMulticastDNS=no\n" >>"$1"/etc/systemd/resolved.conf
  ln -sf ../run/systemd/resolve/stub-resolv.conf "$1"/etc/resolv.conf
  chroot "$1" systemctl -q disable munge slurmctld slurmd nfs-server nfs-blkmap e2scrub_reap apt-daily.timer apt-daily-upgrade.timer
  chroot "$1" systemctl -q enable systemd-networkd
  # Spares every first boot from rebuilding caches that are fresh.
  touch "$1"/etc/.updated "$1"/var/.updated
'

# fakeroot carries the owners from the archive into the filesystem.
mkdir root
mmdebstrap --variant=minbase --format=tar --architectures="$arch" --include="${packages[*]}" \
  --setup-hook="$prepare" --customize-hook="$customize" "$suite" - |
  fakeroot sh -ec 'tar --numeric-owner -xpC root; mke2fs -q -t ext4 -d root disk.raw 16G'
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
chmod -R u+rwX root
rm -rf root
