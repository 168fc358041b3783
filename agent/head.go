package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"hpcagent/agent/host"
	"hpcagent/agent/steps"
	"hpcagent/agent/storage"
	"hpcagent/agent/users"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// PrepareHead checks that this machine can be the file's head, and adds to request what only this machine knows.
func (s State) PrepareHead(ctx context.Context, file *spec.Cluster, request *hpcv1.ConfigureRequest) (*hpcv1.Identity, error) {
	identity, err := s.Identity()
	if err != nil {
		return nil, err
	}
	if identity.GetName() != "" && !IsHead(identity) {
		return nil, fmt.Errorf("this machine is the node %s of a cluster, and cannot also be a head", identity.GetName())
	}
	head, err := headPrefix(file.Network.CIDR, identity.GetAddress())
	if err != nil {
		return nil, err
	}
	if err := storage.CheckKernel(ctx, s.Host, file); err != nil {
		return nil, err
	}
	// The disk holds the head daemon's state, and kept homes that decide their owners' ids. So it cannot wait for the agent.
	name, disk := cmp.Or(identity.GetName(), spec.HeadName), ""
	if name == spec.HeadName {
		disk = request.GetSeed().GetDataDisk()
	}
	if err := storage.MountDataDisk(ctx, s.Host, disk, true, !file.HeadMountsHome()); err != nil {
		return nil, err
	}
	request.HeadPrefix, request.SshPort = head.String(), steps.SSHPort(s.Host)
	request.Accounts, err = users.Known(s.Host, file)
	identity.Name, identity.Address = name, head.Addr().String()
	return identity, err
}

// headPrefix finds the head's address in network or, where the file names none, its one private address.
func headPrefix(network netip.Prefix, earlier string) (netip.Prefix, error) {
	if network.IsValid() {
		address, err := host.AddressIn(network)
		return netip.PrefixFrom(address.Addr(), network.Bits()), err
	}
	addresses, err := host.Addresses()
	if err != nil {
		return netip.Prefix{}, err
	}
	var private, networks []netip.Prefix
	for _, address := range addresses {
		if address.Addr().String() == earlier {
			return address.Prefix, nil
		}
		if address.Addr().IsPrivate() && !address.IsSingleIP() {
			private, networks = append(private, address.Prefix), append(networks, address.Masked())
		}
	}
	if len(private) != 1 {
		return netip.Prefix{}, fmt.Errorf("set network.cidr in the cluster file: this machine is in %d private networks %v", len(private), networks)
	}
	return private[0], nil
}
