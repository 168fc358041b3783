package lab

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hpcagent/provision/local"
)

// Arguments: the image's disk, a prefix for the host's files, name, address. The user-data is on stdin.
const vmSetupScript = `
set -eu
disk=$1 own=$2 name=$3 address=$4
ssh-keygen -q -t ed25519 -N '' -f "${own}key"
mkdir "${own}seed"
cd "${own}seed"
echo "{instance-id: $name, local-hostname: $name}" >meta-data
printf '#cloud-config\n{disable_root: false, ssh_genkeytypes: [ed25519], ssh_authorized_keys: [%s]}\n' "$(cat "${own}key.pub")" >vendor-data
cat >user-data
echo "{version: 2, ethernets: {lab: {match: {name: 'e*'}, addresses: [$address/24], link-local: []}}}" >network-config
cat >guest-agent <<END
link=\$(basename /sys/class/net/e*)
ip address add $address/24 dev \$link
ip link set \$link up
mkdir -p /root/.ssh
echo '$(cat "${own}key.pub")' >/root/.ssh/authorized_keys
[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
systemctl restart ssh
env -i /bin/sh /run/seed/user-data
END
genisoimage -quiet -rational-rock -volid cidata -output "${own}iso" .
qemu-img create -q -f qcow2 -F raw -b "$disk" "${own}qcow2"
`

// Stands in for a cloud's own guest agent, which sets up the network and runs the start script at each boot.
const guestAgentUnit = `[Unit]
After=systemd-networkd.service dev-vdb.device
Wants=dev-vdb.device
[Service]
Type=oneshot
ExecStart=sh -ec 'mount -m -o ro /dev/vdb /run/seed; sh -e /run/seed/guest-agent'
`

type vm struct {
	host  *Host
	image *Image
	// More of the kernel's command line.
	options string
	saved   bool
}

// VMWithStartScript is a VM whose cloud-init is switched off.
func VMWithStartScript(ctx context.Context, lab *Lab, host *Host, image *Image) (Machine, error) {
	unit := base64.StdEncoding.EncodeToString([]byte(guestAgentUnit))
	return newVM(ctx, lab, &vm{host: host, image: image,
		options: " cloud-init=disabled systemd.mask=systemd-networkd-wait-online.service " +
			"systemd.wants=guest-agent.service systemd.set_credential_binary=systemd.extra-unit.guest-agent.service:" + unit})
}

// VM is a Kind with a kernel of its own. It is emulated, so that it is the same everywhere.
func VM(ctx context.Context, lab *Lab, host *Host, image *Image) (Machine, error) {
	return newVM(ctx, lab, &vm{host: host, image: image})
}

func newVM(ctx context.Context, lab *Lab, made *vm) (Machine, error) {
	host := made.host
	disk, err := made.image.Disk(ctx)
	if err != nil {
		return nil, err
	}
	setup := exec.CommandContext(ctx, "sh", "-c", vmSetupScript, "sh", disk, host.path(""), host.Name, host.Address)
	setup.Stdin = strings.NewReader(cmp.Or(host.userData, "#cloud-config\n{}\n"))
	if _, err := Output(setup); err != nil {
		return nil, err
	}
	return made, ip(ctx, lab.namespace, "tuntap add "+host.Name+" mode tap", "link set "+host.Name+" up master switch")
}

func (v *vm) process(ctx context.Context) *exec.Cmd {
	const program = "qemu-system-x86_64"
	command := v.host.lab.Command(ctx, program, "-machine", "q35", "-accel", local.Emulation(ctx, program), "-smp", "2", "-m", "2048",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-qmp", "unix:"+v.host.path("qmp")+",server=on,wait=off", "-device", "virtio-rng-pci",
		"-kernel", filepath.Join(v.image.root(), "vmlinuz"), "-initrd", filepath.Join(v.image.root(), "initrd.img"), "-append", kernelOptions+" panic=1"+v.options,
		"-drive", "if=virtio,file="+v.host.path("qcow2"), "-drive", "if=virtio,format=raw,readonly=on,file="+v.host.path("iso"),
		"-netdev", "tap,id=lab,script=no,downscript=no,ifname="+v.host.Name, "-device", "virtio-net-pci,romfile=,netdev=lab,mac="+v.host.mac())
	if v.host.dataDisk != "" {
		command.Args = append(command.Args, "-drive", "if=none,id=data,format=raw,file="+v.host.dataDisk, "-device", "virtio-blk-pci,drive=data,serial=lab-data,addr=0x10")
	}
	return command
}

// shell shares one connection, so that logging in is no part of what is timed.
func (v *vm) shell(ctx context.Context, script string) (*exec.Cmd, error) {
	return v.host.lab.Command(ctx, "ssh", "-q", "-F", "none", "-i", v.host.path("key"), "-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "ServerAliveInterval=20",
		"-o", "ControlMaster=auto", "-o", "ControlPersist=10m", "-o", "ControlPath="+v.host.path("ssh"),
		"root@"+v.host.Address, "set -e; "+script), nil
}

// rewind goes back to a snapshot, as booting again would take minutes.
func (v *vm) rewind(ctx context.Context) error {
	v.disconnect()
	commands := []string{"savevm blank", "loadvm blank"}
	if v.saved {
		commands = commands[1:]
	}
	v.saved = true
	monitor, err := new(net.Dialer).DialContext(ctx, "unix", v.host.path("qmp"))
	if err != nil {
		return err
	}
	defer monitor.Close()
	fmt.Fprintln(monitor, `{"execute": "qmp_capabilities"}`)
	for _, command := range commands {
		fmt.Fprintf(monitor, `{"execute": "human-monitor-command", "arguments": {"command-line": %q}}`, command)
	}
	for replies, awaited := json.NewDecoder(monitor), len(commands); awaited > 0; {
		var reply struct{ Return any }
		if err := replies.Decode(&reply); err != nil {
			return err
		}
		if complaint, ok := reply.Return.(string); complaint != "" {
			return errors.New(complaint)
		} else if ok {
			awaited--
		}
	}
	// The guests' clocks do not come out of a snapshot alike. Logging in comes first, as it takes seconds.
	if _, err = v.host.Run(ctx, "true"); err == nil {
		_, err = v.host.Run(ctx, fmt.Sprintf("date --set @%d", time.Now().Unix()))
	}
	return err
}

func (v *vm) disconnect() {
	_ = v.host.lab.Command(context.Background(), "ssh", "-O", "exit", "-o", "ControlPath="+v.host.path("ssh"), v.host.Address).Run()
}

func (v *vm) kill() {
	v.disconnect()
	_ = v.host.running.Kill()
}

func (v *vm) remove() error {
	v.host.PowerOff()
	return nil
}
