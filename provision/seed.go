package provision

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
	"hpcagent/provision/firstboot"
)

// mintSecrets gives a secret to each machine that has none.
func (s *shared) mintSecrets() {
	for i := range s.Machines {
		if s.Machines[i].Secret == nil {
			s.Machines[i].Secret = trust.NewKey()
		}
	}
}

// headSecret derives a key from a new head's secret.
func (s *shared) headSecret(purpose string) []byte {
	return trust.Derive(s.Machines[0].Secret, purpose)
}

// throwawayKey is the host key in the head's user-data, and nextHostKey the one that replaces it.
func (s *shared) throwawayKey() login.Key { return login.NewKey(s.headSecret("throwaway host key")) }
func (s *shared) nextHostKey() login.Key  { return login.NewKey(s.headSecret("host key")) }
func (s *shared) enrolmentKey() []byte    { return s.headSecret("enrolment key") }

func (c *Cluster) firewall(allowed []spec.AddressRange) *firstboot.Firewall {
	if !c.File.HeadFirewallsItself() {
		return nil
	}
	return &firstboot.Firewall{Network: c.File.Network.CIDR, AllowedIPs: allowed}
}

// userData lets all new machines boot at once. managementKey is public, and empty for an admin who has none.
func (c *Cluster) userData(managementKey string) (map[string]string, error) {
	head := firstboot.Head{
		AdminKeys: c.File.AdminKeys(), StartsOver: !c.state.formed() || slices.Contains(c.intent.replace, spec.HeadName),
		Firewall: c.firewall(c.File.Network.AllowedIPs), HostKey: c.state.throwawayKey().Private,
	}
	var keys []string
	if managementKey != "" {
		head.AdminKeys, keys = append(head.AdminKeys, managementKey), []string{managementKey}
	}
	script, err := head.Script()
	scripts := map[string]string{spec.HeadName: script}
	for _, machine := range c.state.Machines[1:] {
		if err == nil {
			scripts[machine.Name], err = c.nodeScript(machine.Name, machine.Secret, keys)
		}
	}
	return scripts, err
}

func (c *Cluster) nodeScript(name string, secret []byte, managementKeys []string) (string, error) {
	var pin trust.Pin
	if copy(pin[:], c.state.Pin); !c.state.formed() {
		pin = trust.PinOf(trust.PublicKey(c.state.enrolmentKey()))
	}
	// Until the platform has chosen the head's address, this is only for a plan to show.
	head, hash := cmp.Or(c.state.Machines[0].Address, c.File.Network.CIDR.Addr()), c.state.Binaries[c.File.ArchOf(name)]
	node := firstboot.Node{
		AdminKeys: managementKeys, Token: trust.NewToken(netip.PrefixFrom(head, c.File.Network.CIDR.Bits()), pin, c.furtherAddresses()...),
		BinarySHA256: hash,
	}
	for _, server := range node.Token.Heads {
		node.BinaryURLs = append(node.BinaryURLs, cmp.Or(c.File.Provider.BinaryURL, fmt.Sprintf("http://%s:%d/%s", server.Addr(), hpcv1.BinaryPort, hash)))
	}
	if node.Token.Secret = secret; c.isLogin(name) {
		node.Firewall = c.firewall(c.File.PoolOf(name).AllowedIPs)
	} else if spec.IsHead(name) {
		node.Firewall = c.firewall(c.File.Network.AllowedIPs)
	}
	return node.Script()
}
