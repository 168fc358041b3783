package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink"

	"hpcagent/proto/hpcv1"
)

// Address is one of the machine's IPv4 addresses, on an interface that is up.
type Address struct {
	netip.Prefix
	Interface string
	MTU       int
}

// Addresses lists the machine's IPv4 addresses.
func Addresses() ([]Address, error) {
	found, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	var addresses []Address
	for _, address := range found {
		link, err := netlink.LinkByIndex(address.LinkIndex)
		if err != nil || link.Attrs().OperState == netlink.OperDown {
			continue
		}
		ip, _ := netip.AddrFromSlice(address.IP.To4())
		bits, _ := address.Mask.Size()
		addresses = append(addresses, Address{netip.PrefixFrom(ip, bits), link.Attrs().Name, link.Attrs().MTU})
	}
	return addresses, nil
}

// AddressIn returns the machine's address in a network. It never settles for another, such as a public one.
func AddressIn(network netip.Prefix) (Address, error) {
	addresses, err := Addresses()
	if err != nil {
		return Address{}, err
	}
	var others []string
	for _, address := range addresses {
		if network.Contains(address.Addr()) {
			return address, nil
		}
		if !address.Addr().IsLoopback() {
			others = append(others, address.Interface+" "+address.String())
		}
	}
	return Address{}, fmt.Errorf("no interface is up with an address in %s; this machine has %v", network, others)
}

// DefaultRoutes names the interfaces that tie for the best default route.
func DefaultRoutes() ([]string, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list this machine's routes: %w", err)
	}
	var names []string
	// The kernel lists routes to one destination best first.
	for _, route := range routes {
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil && route.Priority == routes[0].Priority {
			names = append(names, link.Attrs().Name)
		}
	}
	return names, nil
}

// WatchAddresses calls changed whenever an address comes or goes, until ctx ends.
func WatchAddresses(ctx context.Context, changed func()) error {
	updates := make(chan netlink.AddrUpdate)
	if err := netlink.AddrSubscribe(updates, ctx.Done()); err != nil {
		return fmt.Errorf("watch this machine's addresses: %w", err)
	}
	go func() {
		for update := range updates {
			if update.LinkAddress.IP.To4() != nil {
				changed()
			}
		}
	}()
	return nil
}

// AddressLines writes hosts as /etc/hosts does.
func AddressLines(hosts []*hpcv1.Host) string {
	var lines strings.Builder
	for _, entry := range hosts {
		lines.WriteString(entry.GetAddress() + " " + entry.GetName() + "\n")
	}
	return lines.String()
}
