package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hpcagent/proto/spec"
)

// Hosts in spec.LocalOutsideNetwork. QEMU fixes the first three.
const (
	gatewayHost = 2
	dnsHost     = 3
	guestHost   = 15
	proxyHost   = 100

	proxyPort  = 3128
	outsideMAC = "52:54:00:00:00:01"
)

func outsideAddress(host int) netip.Addr {
	return spec.AddressAfter(spec.LocalOutsideNetwork.Addr(), host)
}

func clusterMAC(address netip.Addr) string {
	return append(net.HardwareAddr{0x52, 0x55}, address.AsSlice()...).String()
}

// qemuArgs uses paths relative to the machines' folder: a socket's path must be short, and a comma would be syntax.
func (c *Cluster) qemuArgs(ctx context.Context, machine Machine, all []Machine) ([]string, error) {
	name := machine.Name
	size, _ := spec.LocalSize(machine.Flavor)
	args := []string{
		"-name", c.File.Name + "-" + name, "-nodefaults", "-no-user-config", "-display", "none",
		"-smp", fmt.Sprintf("%d,sockets=1,threads=1", size.CPUs), "-m", strconv.Itoa(size.MemoryMiB),
		"-pidfile", name + pidSuffix, "-qmp", "unix:" + name + monitorSuffix + ",server=on,wait=off",
		"-serial", "file:" + name + consoleSuffix, "-device", "virtio-rng-pci",
		// Tells cloud-init where to look, so that it probes for no metadata service.
		"-smbios", "type=1,serial=ds=nocloud",
	}
	args = append(args, disk("root", name+diskSuffix, "qcow2,discard=unmap", ",bootindex=1")...)
	args = append(args, disk("seed", name+seedSuffix, "raw,readonly=on", "")...)
	if name == spec.HeadName {
		args = append(args, disk("homes", "../"+homeDisk, "qcow2,discard=unmap", ",serial="+homeSerial)...)
	}
	platform, err := c.platformArgs(ctx, name)
	if err != nil {
		return nil, err
	}
	outside, err := c.outsideArgs(ctx, name)
	return slices.Concat(args, platform, outside, clusterArgs(machine, all)), err
}

func disk(id, file, format, options string) []string {
	return []string{"-drive", "if=none,id=" + id + ",file=" + file + ",format=" + format, "-device", "virtio-blk-pci,drive=" + id + options}
}

var armFirmware = []string{
	"/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", "/usr/share/edk2/aarch64/QEMU_EFI.fd", "/opt/homebrew/share/qemu/edk2-aarch64-code.fd",
}

func (c *Cluster) platformArgs(ctx context.Context, name string) ([]string, error) {
	arch, base := c.File.ArchOf(name), c.baseOf(name)+"/"
	emulated := c.Emulated() || arch != runtime.GOARCH
	// The least that Enterprise Linux 9 boots on. With an Intel model, guests would guard against Meltdown and run at half speed.
	board, console, cpu := "q35", "ttyS0", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"
	if arch == "arm64" {
		// The newest models sign their pointers, which is slow to emulate.
		board, console, cpu = "virt", "ttyAMA0", "neoverse-n1"
	}
	args := []string{"-accel", Emulation(ctx, emulator(arch).program)}
	if !emulated {
		// QEMU takes the first that it can open.
		args, cpu = append([]string{"-accel", c.accelerator()}, args...), "max"
	}
	args = append(args, "-machine", board, "-cpu", cpu)
	switch firmware := slices.IndexFunc(armFirmware, exists); {
	case c.hasBase(name, imageKernel):
		options := "root=/dev/vda rw quiet systemd.ssh_auto=no console=" + console
		if emulated {
			// They guard against faults of real processors, and do nothing for an emulated one but slow it down.
			options += " mitigations=off"
		}
		return append(args, "-kernel", base+imageKernel, "-initrd", base+imageInitrd, "-append", options), nil
	case arch != "arm64":
		// A BIOS boot loader may insist on a display.
		return append(args, "-device", "VGA"), nil
	case firmware < 0:
		return nil, errors.New("a cloud image needs UEFI firmware on arm64; on Debian run: sudo apt-get install qemu-efi-aarch64")
	default:
		return append(args, "-bios", armFirmware[firmware]), nil
	}
}

// outsideArgs is the NIC that QEMU itself routes: SSH in from loopback, and the way out if that is on.
func (c *Cluster) outsideArgs(ctx context.Context, name string) ([]string, error) {
	options := "user,id=outside,ipv6=off,net=" + spec.LocalOutsideNetwork.String()
	if !*c.File.Provider.Egress {
		options += ",restrict=on"
	}
	if role := c.File.PoolOf(name).Role; role == spec.RoleHead || role == spec.RoleLogin {
		address, err := c.reserveSSHAddress(ctx, name)
		if err != nil {
			return nil, err
		}
		options += fmt.Sprintf(",hostfwd=tcp:%s-%s:22", address, outsideAddress(guestHost))
	}
	if proxy := c.File.Provider.ProxyAddress(); proxy != "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		relay := strings.ReplaceAll(shellescape.QuoteCommand([]string{self, "relay", "tcp", proxy}), ",", ",,")
		options += fmt.Sprintf(",guestfwd=tcp:%s:%d-cmd:%s", outsideAddress(proxyHost), proxyPort, relay)
	}
	return []string{"-netdev", options, "-device", "virtio-net-pci,romfile=,netdev=outside,mac=" + outsideMAC}, nil
}

// reserveSSHAddress keeps the port that users know, if it is still free.
func (c *Cluster) reserveSSHAddress(ctx context.Context, name string) (string, error) {
	const anyPort = "127.0.0.1:0"
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", cmp.Or(c.SSHAddress(name), anyPort))
	if err != nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", anyPort)
	}
	if err != nil {
		return "", err
	}
	address := listener.Addr().String()
	return address, errors.Join(listener.Close(), os.WriteFile(c.vm(name).path(sshSuffix), []byte(address), 0o600))
}

// clusterArgs is the private network: Unix datagram sockets from each node to a hub in the head's QEMU.
// Unlike a stream, that needs no reconnecting after either end restarts.
func clusterArgs(machine Machine, all []Machine) []string {
	cable := func(id, local, remote string) []string {
		return []string{"-netdev", fmt.Sprintf("dgram,id=%s,local.type=unix,local.path=%s,remote.type=unix,remote.path=%s", id, local, remote)}
	}
	nic := []string{"-device", "virtio-net-pci,romfile=,netdev=cluster,mac=" + clusterMAC(machine.Address)}
	if machine.Name != spec.HeadName {
		return append(cable("cluster", machine.Name+".nic", machine.Name+hubSuffix), nic...)
	}
	args := append([]string{"-netdev", "hubport,id=cluster,hubid=0"}, nic...)
	for _, node := range all[1:] {
		args = append(args, cable("to-"+node.Name, node.Name+hubSuffix, node.Name+".nic")...)
		args = append(args, "-netdev", fmt.Sprintf("hubport,id=port-%s,hubid=0,netdev=to-%[1]s", node.Name))
	}
	return args
}

// plugIn gives a hub that is already running the port that clusterArgs would. QEMU refuses one that it has.
func (c *Cluster) plugIn(ctx context.Context, node string) error {
	socket := func(suffix string) map[string]string { return map[string]string{"type": "unix", "path": node + suffix} }
	for _, device := range []map[string]any{
		{"type": "dgram", "id": "to-" + node, "local": socket(hubSuffix), "remote": socket(".nic")},
		{"type": "hubport", "id": "port-" + node, "hubid": 0, "netdev": "to-" + node},
	} {
		err := c.vm(spec.HeadName).execute(ctx, map[string]any{"execute": "netdev_add", "arguments": device}, nil)
		if err != nil && !errors.Is(err, errMonitorRefuses) {
			return fmt.Errorf("connect %s to the head: %w", node, err)
		}
	}
	return nil
}
