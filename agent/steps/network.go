package steps

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// A cloud may attach the private interface well after boot.
const interfacePatience = 3 * time.Minute

// Network checks that the machine has its address, and that full-size packets reach the head.
func Network() converge.Step {
	var checked host.Address
	var pingRemark string
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		own, ownErr := netip.ParseAddr(facts.GetSelf().GetAddress())
		head, headErr := netip.ParseAddr(facts.GetHead().GetAddress())
		if err := errors.Join(ownErr, headErr); err != nil {
			return "", err
		}
		address, err := host.AddressIn(netip.PrefixFrom(own, own.BitLen()))
		if err != nil {
			return "", converge.Patiently(interfacePatience, err)
		}
		if address != checked && !facts.IsHead() {
			switch err := host.CheckMTU(ctx, address, head); {
			case errors.Is(err, host.ErrNoPing):
				pingRemark = err.Error()
			case err != nil:
				return "", err
			default:
				checked, pingRemark = address, ""
			}
		}
		routes, err := host.DefaultRoutes()
		if len(routes) > 1 {
			return fmt.Sprintf("%s have equal default routes, so replies may leave by the wrong one; keep one", strings.Join(routes, " and ")), err
		}
		return pingRemark, err
	}
	return converge.Step{Name: "network", Watches: []converge.Topic{converge.Addresses}, Run: run}
}
