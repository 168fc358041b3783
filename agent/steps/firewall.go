package steps

import (
	"context"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/login"
)

// Firewall keeps the rules current that a login node's or a head's first boot has set up, where the platform has no firewall.
func Firewall(machine host.Host) converge.Step {
	const reload = "firewall"
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		rules := login.FirewallRules(facts.GetNetwork(), facts.GetAccess().GetFirewall())
		if err := machine.Write(host.File{Path: login.FirewallFile, Content: rules, Mode: 0o600, Triggers: reload}); err != nil {
			return "", err
		}
		return "", machine.IfPending(reload, func() error {
			_, err := host.Run(ctx, "nft", "-f", login.FirewallFile)
			return err
		})
	}
	return converge.Step{Name: "firewall", Run: run}.OnlyIf(func(facts converge.Facts) bool { return len(facts.GetAccess().GetFirewall()) > 0 })
}
