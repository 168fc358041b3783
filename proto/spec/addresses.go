package spec

import (
	"net/netip"
)

// Hosts of a network that hpcagent makes. Those below are left to the cloud.
const (
	headHost, firstNodeHost = 50, 60
	firstHostOfSubnet       = 4
)

// span is the addresses that nodes are given in turn. It has no first one if the platform chooses.
type span struct {
	network netip.Prefix
	first   netip.Addr
	count   int
}

func (s span) holds(address netip.Addr) bool {
	return s.first.IsValid() && !address.Less(s.first) && address.Less(AddressAfter(s.first, s.count))
}

// AssignsAddresses reports whether the platform chooses those that the file does not give.
func (c *Cluster) AssignsAddresses() bool {
	reservation := c.Provider.Reservation
	return c.Provider.AssignsAddresses || c.Provider.Type == ProviderOpenNebula && (reservation == nil || reservation.FirstAddress == "")
}

func (c *Cluster) spanOf(role Role) span {
	provider, cidr := &c.Provider, c.Network.CIDR
	from := func(network netip.Prefix, host, keptAtEnd int) span {
		return span{network, AddressAfter(network.Addr(), host), sizeOf(network) - host - keptAtEnd}
	}
	switch reservation, hasSubnets := provider.Reservation, provider.LoginCIDR.IsValid() && provider.SubnetCIDR.IsValid(); {
	case !cidr.IsValid():
		return span{count: MaxNodes}
	case reservation != nil && reservation.FirstAddress != "":
		return span{cidr, reservation.FirstAddress.Addr().Next(), reservation.Size - 1}
	case reservation != nil:
		return span{network: cidr, count: reservation.Size - 1}
	case !c.Provisioned() || c.AssignsAddresses():
		const taken = 3 // the network's own address, broadcast and the head
		return span{network: cidr, count: sizeOf(cidr) - taken}
	case hasSubnets && (role == RoleHead || role == RoleLogin):
		return from(provider.LoginCIDR, firstHostOfSubnet+1, 1)
	case hasSubnets:
		return from(provider.SubnetCIDR, firstHostOfSubnet, 1)
	case provider.Type == ProviderGCP:
		return from(cidr, firstNodeHost, 2)
	}
	return from(cidr, firstNodeHost, 1)
}

// HeadAddress is the head's address on a platform, or the zero value if the platform chooses it.
func (c *Cluster) HeadAddress() netip.Addr {
	switch {
	case c.Head.Address != "" || c.AssignsAddresses():
		return c.Head.Address.Addr()
	case c.Provider.Reservation != nil || c.Provider.splitsNetwork():
		return c.spanOf(RoleHead).first.Prev()
	}
	return AddressAfter(c.Network.CIDR.Addr(), headHost)
}

// givenAddress is the zero value unless the pool lists addresses.
func (p *Pool) givenAddress(index int) netip.Addr {
	listed := min(index, len(p.Addresses))
	if listed == 0 || p.Addresses[listed-1] == "" {
		return netip.Addr{}
	}
	return AddressAfter(p.Addresses[listed-1].Addr(), index-listed)
}

// PlanAddresses gives every machine an address: the file's, else the one in known, else the lowest that is free.
// Nodes that are leaving may still hold theirs, which are given out only if the network has no others.
// One that the platform has yet to choose is the zero value.
func (c *Cluster) PlanAddresses(known map[string]netip.Addr) map[string]netip.Addr {
	plan, used := map[string]netip.Addr{}, map[netip.Addr]bool{}
	give := func(name string, address netip.Addr) { plan[name], used[address] = address, true }
	for _, share := range c.Storage.Managed {
		used[share.Address.Addr()] = true
	}
	if give(HeadName, c.HeadAddress()); !plan[HeadName].IsValid() {
		give(HeadName, known[HeadName])
	}
	for _, pool := range c.Pools {
		for index := 1; index <= *pool.Count; index++ {
			give(NodeName(pool.Name, index), pool.givenAddress(index))
		}
	}
	fresh := map[span][]string{}
	keepOrQueue := func(name string, of span) {
		if of.network.Contains(known[name]) && !used[known[name]] {
			give(name, known[name])
		} else if of.first.IsValid() {
			fresh[of] = append(fresh[of], name)
		}
	}
	for at, name := range c.HeadNames()[1:] {
		if give(name, c.keptHeadAddress(at+1)); !plan[name].IsValid() {
			keepOrQueue(name, c.spanOf(RoleHead))
		}
	}
	for _, pool := range c.Pools {
		for index, of := 1, c.spanOf(pool.Role); index <= *pool.Count && len(pool.Addresses) == 0; index++ {
			keepOrQueue(NodeName(pool.Name, index), of)
		}
	}
	held := map[netip.Addr]bool{}
	for _, address := range known {
		held[address] = true
	}
	for of, names := range fresh {
		for i, address := range of.free(len(names), used, held) {
			plan[names[i]] = address
		}
	}
	return plan
}

// free returns up to count addresses that are not used, and of those the ones that are held last.
func (s span) free(count int, used, held map[netip.Addr]bool) []netip.Addr {
	var best, others []netip.Addr
	for address := s.first; len(best) < count && s.holds(address); address = address.Next() {
		switch {
		case used[address]:
		case held[address]:
			others = append(others, address)
		default:
			best = append(best, address)
		}
	}
	return append(best, others...)[:min(count, len(best)+len(others))]
}
