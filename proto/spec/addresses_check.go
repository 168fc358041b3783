package spec

import (
	"fmt"
	"net/netip"
)

// givenAddresses finds those of the file that are misplaced or given twice.
type givenAddresses struct {
	cluster *Cluster
	report  *report
	holders map[netip.Addr]string
}

func (g givenAddresses) take(field, holder string, role Role, address netip.Addr) {
	of, reservation := g.cluster.spanOf(role), g.cluster.Provider.Reservation
	switch {
	case !address.IsValid() || !of.network.IsValid():
	case !of.network.Contains(address) || !of.network.Contains(address.Next()):
		g.report.add(field, "%s would have %s, which is no machine's address in %s", holder, address, of.network)
	case address.Less(AddressAfter(of.network.Addr(), g.cluster.lowestHost())):
		g.report.add(field, "%s would have %s, but the hosts below %d are the cloud's", holder, address, g.cluster.lowestHost())
	case reservation != nil && !of.first.IsValid():
		g.report.add(field, "needs provider.reservation.first_address, as it must be inside the reservation")
	case reservation != nil && !of.holds(address) && address != of.first.Prev():
		g.report.add(field, "%s would have %s, which is outside the reservation", holder, address)
	case g.holders[address] != "":
		g.report.add(field, "%s would have %s, as %s does", holder, address, g.holders[address])
	default:
		g.holders[address] = holder
	}
}

func (c *Cluster) lowestHost() int {
	switch kind := c.Provider.Type; {
	case c.Provider.splitsNetwork():
		return firstHostOfSubnet
	case kind == ProviderGCP:
		return 2
	case (kind == ProviderOVH || kind == ProviderOpenStack) && c.OwnsNetwork():
		return headHost
	}
	return 1
}

func (c *Cluster) checkAddresses(r *report) {
	given, total := givenAddresses{c, r, map[netip.Addr]string{}}, 0
	if !c.checkReservation(r) || r.faulty["network.cidr"] {
		return
	}
	given.take("head.address", HeadName, RoleHead, c.Head.Address.Addr())
	if c.OnCloud() {
		given.holders[c.HeadAddress()] = HeadName
	}
	unplaced := 0
	for at, name := range c.HeadNames()[1:] {
		if address := c.keptHeadAddress(at + 1); address.IsValid() {
			given.holders[address] = name
		} else if c.Provisioned() {
			unplaced++
		}
	}
	for i, share := range c.Storage.Managed {
		given.take(fmt.Sprintf("storage.managed[%d].address", i), share.Path, RoleCompute, share.Address.Addr())
	}
	for i, pool := range c.Pools {
		field := fmt.Sprintf("pools[%d].", i)
		if total += max(0, *pool.Count); total > MaxNodes {
			r.add(field+pool.sizeKey(), "this makes %d nodes; the limit is %d", total, MaxNodes)
			return
		}
		if pool.Scales() && c.AssignsAddresses() {
			require(r, field+"addresses", len(pool.Addresses) > 0, "the nodes of a pool that scales need addresses that are known beforehand; give the first")
		}
		for index := 1; index <= *pool.Count && len(pool.Addresses) > 0; index++ {
			given.take(field+"addresses", NodeName(pool.Name, index), pool.Role, pool.givenAddress(index))
		}
	}
	c.checkRoom(r, given.holders, unplaced)
}

func (p *Pool) sizeKey() string {
	if p.Scales() {
		return "max"
	}
	return "count"
}

func (c *Cluster) checkRoom(r *report, given map[netip.Addr]string, furtherHeads int) {
	needed := map[span]int{c.spanOf(RoleHead): furtherHeads}
	if of := c.spanOf(RoleHead); furtherHeads > max(0, of.count) {
		r.add("head.count", "%s has no room for %d more heads", of.network, furtherHeads)
	}
	for i, pool := range c.Pools {
		of := c.spanOf(pool.Role)
		room, before, note := of.count, needed[of], ""
		for address := range given {
			if of.holds(address) {
				room--
			}
		}
		if of.first.IsValid() {
			note = fmt.Sprintf(" (nodes start at %s)", of.first)
		}
		if len(pool.Addresses) == 0 {
			needed[of] += max(0, *pool.Count)
		}
		switch field := fmt.Sprintf("pools[%d].%s", i, pool.sizeKey()); {
		case needed[of] == before || needed[of] <= room || before > max(0, room):
		case c.Provider.Reservation != nil:
			r.add(field, "this makes %d nodes, but the reservation has room for %d", needed[of], room)
		case room < 1:
			r.add("network.cidr", "%s has no room for a node%s", of.network, note)
		default:
			r.add(field, "this makes %d nodes, but %s has room for %d%s; use a larger network.cidr", needed[of], of.network, room, note)
		}
	}
}

func (c *Cluster) checkReservation(r *report) (isSound bool) {
	reservation, problems := c.Provider.Reservation, len(r.problems)
	switch {
	case reservation == nil:
	case reservation.Size < 2 || reservation.Size > MaxNodes+1:
		r.add("provider.reservation.size", "must be from 2 to %d, for the head and all nodes", MaxNodes+1)
	case reservation.FirstAddress == "":
	case !c.Network.CIDR.Contains(reservation.FirstAddress.Addr()) || !c.Network.CIDR.Contains(AddressAfter(reservation.FirstAddress.Addr(), reservation.Size)):
		r.add("provider.reservation.first_address", "the reservation must be inside network.cidr, %s", c.Network.CIDR)
	}
	return len(r.problems) == problems && !r.faulty["provider.reservation"]
}
