package slurm

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"hpcagent/agent/converge"
)

// The routing rules at this priority are ours.
const fencePriority = controllerPort

// Fence keeps this machine from talking to the controller of a head that was deposed. Slurm's programs, also those of running jobs,
// then go on to the next head at once, and a controller that thaws cannot give orders to slurmd.
func Fence() converge.Step {
	var cleared bool
	run := func(_ context.Context, facts converge.Facts) (string, error) {
		if facts.GetHeads() == nil && cleared {
			return "", nil
		}
		fenced := slices.DeleteFunc(slices.Clone(facts.GetHeads().GetFenced()), func(address string) bool { return address == facts.GetSelf().GetAddress() })
		rules, err := netlink.RuleListFiltered(unix.AF_INET, &netlink.Rule{Priority: fencePriority}, netlink.RT_FILTER_PRIORITY)
		if cleared = facts.GetHeads() == nil; cleared && err != nil {
			return "", nil //nolint:nilerr // A kernel without routing rules has none of ours.
		}
		for _, rule := range rules {
			if rule.Dst != nil && rule.IPProto == unix.IPPROTO_TCP && !slices.Contains(fenced, rule.Dst.IP.String()) {
				rule.Type = unix.FR_ACT_PROHIBIT
				err = errors.Join(err, netlink.RuleDel(&rule))
			}
		}
		for _, address := range fenced {
			toController, fromNode := prohibition(address), prohibition(address)
			toController.Dport, fromNode.Sport = netlink.NewRulePortRange(controllerPort, controllerPort), netlink.NewRulePortRange(nodePort, nodePort)
			for _, rule := range []*netlink.Rule{toController, fromNode} {
				if added := netlink.RuleAdd(rule); !errors.Is(added, unix.EEXIST) {
					err = errors.Join(err, added)
				}
			}
		}
		return "", err
	}
	return converge.Step{Name: "fence", Wanted: func(facts converge.Facts) bool { return facts.GetHeads() != nil }, Run: run}
}

func prohibition(address string) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Priority, rule.Type, rule.IPProto = fencePriority, unix.FR_ACT_PROHIBIT, unix.IPPROTO_TCP
	rule.Dst = &net.IPNet{IP: net.ParseIP(address).To4(), Mask: net.CIDRMask(32, 32)}
	return rule
}
