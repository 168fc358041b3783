package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// MaxLocalNodes keeps a slip of the finger from starting hundreds of VMs on a laptop.
const MaxLocalNodes = 32

// LocalOutsideNetwork is the second network of every local VM, its way to the outside.
var LocalOutsideNetwork = netip.MustParsePrefix("198.18.0.0/24")

// Size is the hardware of a local VM.
type Size struct {
	CPUs      int
	MemoryMiB int
}

func (s Size) String() string { return fmt.Sprintf("%dcpu-%dgb", s.CPUs, s.MemoryMiB/1024) }

var (
	localFlavor = lazily(`^([1-9]\d{0,2}) ?v?cpus?[ -]+([1-9]\d{0,3}) ?g(?:i?b)?$`)
	// Catches a mistyped size, which would otherwise pass for a cloud's flavor.
	nearlyLocalFlavor = lazily(`\d *v?cpu|^\d+ *[gm]i?b?$`)
)

// LocalSize reads a flavor such as 4cpu-8gb. Any other gets the default size, so that a cloud's file runs locally.
func LocalSize(flavor string) (size Size, stated bool) {
	parts := localFlavor().FindStringSubmatch(strings.ToLower(flavor))
	if parts == nil {
		return Size{CPUs: 2, MemoryMiB: 2048}, false
	}
	cpus, _ := strconv.Atoi(parts[1])
	gigabytes, _ := strconv.Atoi(parts[2])
	return Size{CPUs: cpus, MemoryMiB: gigabytes * 1024}, true
}

// ProxyAddress is the host and port of the package proxy, or "" if there is none.
func (p Provider) ProxyAddress() string {
	proxy, err := url.Parse(p.PackageProxy)
	if err != nil || proxy.Host == "" {
		return ""
	}
	return net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80"))
}

func (c *Cluster) checkLocal(r *report) {
	checkURL(r, "provider.package_proxy", c.Provider.PackageProxy, "http")
	checkLocalImage(r, "image", c.Image)
	checkLocalImage(r, "head.image", c.Head.Image)
	if c.Network.CIDR.Overlaps(LocalOutsideNetwork) {
		r.add("network.cidr", "overlaps %s, which local VMs use to reach the outside", LocalOutsideNetwork)
	}
	checkLocalFlavor(r, "head.flavor", c.Head.Flavor)
	total := 0
	for i, pool := range c.Pools {
		field := fmt.Sprintf("pools[%d].", i)
		size := checkLocalFlavor(r, field+"flavor", pool.Flavor)
		if pool.Image != c.Image {
			checkLocalImage(r, field+"image", pool.Image)
		}
		if pool.GPUs != nil {
			r.add(field+"gpus", "local VMs have none")
		}
		if pool.CPUs != nil && *pool.CPUs > size.CPUs {
			r.add(field+"cpus", "is %d, but these VMs have %d; lower it, or set 'flavor: %s'",
				*pool.CPUs, size.CPUs, Size{*pool.CPUs, size.MemoryMiB})
		}
		if pool.MemoryMiB != nil && *pool.MemoryMiB >= size.MemoryMiB {
			r.add(field+"memory_mib", "is %d, but these VMs have %d MiB, some of it the kernel's", *pool.MemoryMiB, size.MemoryMiB)
		}
		before := total
		if total += *pool.Count; before <= MaxLocalNodes && total > MaxLocalNodes && total <= c.spanOf(RoleCompute).count {
			r.add(field+"count", "this makes %d nodes; provider local runs at most %d", total, MaxLocalNodes)
		}
	}
}

func checkLocalImage(r *report, field, image string) {
	if strings.Contains(image, "://") {
		checkURL(r, field, image, "https")
	}
}

func checkLocalFlavor(r *report, field, flavor string) Size {
	size, stated := LocalSize(flavor)
	if !stated && nearlyLocalFlavor().MatchString(strings.ToLower(flavor)) {
		r.add(field, "cannot read %+q as a size; write it like 4cpu-8gb", shorten(flavor))
	}
	return size
}
