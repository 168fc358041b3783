package spec

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// HeadName is the host name of the head.
const HeadName = "head"

const (
	headHost      = 50
	firstNodeHost = 60
)

// NodeName names the node with that index in a pool, counting from 1.
func NodeName(pool string, index int) string { return fmt.Sprintf("%s-%03d", pool, index) }

// SplitNodeName undoes NodeName. The pool is empty if name is no node's.
func SplitNodeName(name string) (pool string, index int) {
	cut := strings.LastIndexByte(name, '-')
	index, err := strconv.Atoi(name[cut+1:])
	if cut < 0 || err != nil {
		return "", 0
	}
	return name[:cut], index
}

// AddressAfter returns the IPv4 address that lies steps after base.
func AddressAfter(base netip.Addr, steps int) netip.Addr {
	octets := base.As4()
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])+uint32(steps))
	return netip.AddrFrom4(octets)
}

// HeadAddress is the head's address in a network that hpcagent makes.
func (c *Cluster) HeadAddress() netip.Addr { return AddressAfter(c.Network.CIDR.Addr(), headHost) }

// room is how many nodes the network can hold.
func (c *Cluster) room() int {
	if !c.Network.CIDR.IsValid() {
		return MaxNodes
	}
	taken := 3 // the network's own address, broadcast and the head
	if c.Provisioned() {
		taken = firstNodeHost + 1
	}
	return min(MaxNodes, 1<<(32-c.Network.CIDR.Bits())-taken)
}

// PlanAddresses gives every node an address. Those in known keep theirs, and new nodes take the lowest that are free.
// Nodes that are leaving may still hold theirs, which are given out only if the network has no others.
func (c *Cluster) PlanAddresses(known map[string]netip.Addr) map[string]netip.Addr {
	plan, used := map[string]netip.Addr{}, map[netip.Addr]bool{}
	var fresh []string
	for _, pool := range c.Pools {
		for index := 1; index <= *pool.Count; index++ {
			name := NodeName(pool.Name, index)
			if address, ok := known[name]; ok {
				plan[name], used[address] = address, true
			} else {
				fresh = append(fresh, name)
			}
		}
	}
	if len(known)+len(fresh) <= c.room() {
		for _, address := range known {
			used[address] = true
		}
	}
	next := AddressAfter(c.Network.CIDR.Addr(), firstNodeHost)
	for _, name := range fresh {
		for used[next] {
			next = next.Next()
		}
		plan[name], next = next, next.Next()
	}
	return plan
}

// Few lists the first of some machines, and counts the rest.
func Few(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
