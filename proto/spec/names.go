package spec

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// NodeName names the node with that index in a pool, counting from 1.
func NodeName(pool string, index int) string { return fmt.Sprintf("%s-%03d", pool, index) }

// SplitNodeName undoes NodeName. The pool is empty if name is no node's.
func SplitNodeName(name string) (pool string, index int) {
	pool, number, _ := strings.CutLast(name, "-")
	index, err := strconv.Atoi(number)
	if err != nil {
		return "", 0
	}
	return pool, index
}

// AddressAfter returns the IPv4 address that lies steps after base.
func AddressAfter(base netip.Addr, steps int) netip.Addr {
	octets := base.As4()
	binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])+uint32(steps))
	return netip.AddrFrom4(octets)
}

func sizeOf(network netip.Prefix) int { return 1 << (32 - network.Bits()) }

// Addr is the zero value for an address that the file leaves out.
func (a Address) Addr() netip.Addr {
	address, _ := netip.ParseAddr(string(a))
	return address
}

// Few lists the first of some machines, and counts the rest.
func Few(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Ranges writes machines in a form that Slurm reads, as in head,a-[001-003],a-007. It names the first few runs, and counts the rest.
func Ranges(names []string) string {
	const shown = 4
	var runs []string
	for len(names) > 0 && len(runs) < shown {
		pool, first := SplitNodeName(names[0])
		run, length := names[0], 1
		for length < len(names) && names[length] == NodeName(pool, first+length) {
			length++
		}
		if length > 1 {
			run = fmt.Sprintf("%s-[%03d-%03d]", pool, first, first+length-1)
		}
		runs, names = append(runs, run), names[length:]
	}
	if len(names) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(runs, ","), len(names))
	}
	return strings.Join(runs, ",")
}
