package provision

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
	"hpcagent/provision/firstboot"
)

const (
	adminKeyFile = "id_ed25519"
	// The nodes' user-data pins this copy's hash, so a resumed 'up' must upload it and no newer build.
	binaryFile = "hpcagent-linux"
)

// sshKey is a key pair, as OpenSSH writes it.
type sshKey struct{ private, public string }

func newSSHKey() (sshKey, error) {
	key := ed25519.NewKeyFromSeed(trust.NewKey())
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return sshKey{}, err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return sshKey{}, err
	}
	return sshKey{string(pem.EncodeToMemory(block)), keyLine(public)}, nil
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func (c *Cluster) adminKey() (ssh.Signer, error) {
	private, err := os.ReadFile(c.path(adminKeyFile))
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(private)
}

// seed decides all that new machines need to boot at once: keys, tokens and user-data. It saves that before any exists.
func (c *Cluster) seed(source Source, machines []Machine) error {
	admin, adminErr := newSSHKey()
	throwaway, throwawayErr := newSSHKey()
	host, hostErr := newSSHKey()
	binary, err := readGuestBinary()
	if err := errors.Join(adminErr, throwawayErr, hostErr, err); err != nil {
		return err
	}
	secrets := &handover{EnrolmentKey: trust.NewKey(), ThrowawayKey: throwaway.public, HostKey: host.private, UserData: map[string]string{}}
	if secrets.UserData[spec.HeadName], err = (firstboot.Head{AdminKey: admin.public, HostKey: throwaway.private}).Script(); err != nil {
		return err
	}
	head := netip.PrefixFrom(source.File.HeadAddress(), source.File.Network.CIDR.Bits())
	node := firstboot.Node{AdminKey: admin.public, BinarySHA256: fmt.Sprintf("%x", sha256.Sum256(binary))}
	node.BinaryURL = cmp.Or(source.File.Provider.BinaryURL, fmt.Sprintf("http://%s:%d/%s", head.Addr(), hpcv1.BinaryPort, node.BinarySHA256))
	pin := trust.PinOf(trust.PublicKey(secrets.EnrolmentKey))
	for i := 1; i < len(machines); i++ {
		node.Token = trust.NewToken(head, pin)
		machines[i].TokenHash = trust.HashSecret(node.Token.Secret)
		if secrets.UserData[machines[i].Name], err = node.Script(); err != nil {
			return err
		}
	}
	if err := errors.Join(c.write(adminKeyFile, []byte(admin.private)), c.write(binaryFile, binary)); err != nil {
		return err
	}
	c.File = source.File
	c.state = state{File: source.Text, Image: source.Image, Machines: machines, HostKey: host.public, Handover: secrets}
	return c.save()
}
