package provision

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

// Console returns the last lines that a machine has printed. It is empty if the platform keeps none, or has no such machine.
func (c *Cluster) Console(ctx context.Context, name string, lines int) (string, error) {
	at := slices.Index(c.machineNames(), name)
	switch {
	case c.File == nil || at < 0 && (c.File.OnCloud() || !c.File.IsElastic(name)):
		return "", nil
	case !c.File.OnCloud():
		return local.LastLines(c.vms().Console(name), lines) + "\n", nil
	}
	words := consoleCommand(c.File.Provider, c.state.Machines[at].Made)
	if words == nil || c.state.Machines[at].Made == "" {
		return "", nil
	}
	output, err := exec.CommandContext(ctx, words[0], words[1:]...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(local.LastLines(string(exit.Stderr), 3))
	}
	if err != nil {
		return "", fmt.Errorf("its console comes from `%s`: %w", shellescape.QuoteCommand(words), err)
	}
	return local.LastLines(string(output), lines) + "\n", nil
}

// consoleCommand uses the cloud's own program, as most Terraform providers cannot read a console.
func consoleCommand(provider spec.Provider, id string) []string {
	switch provider.Type {
	case spec.ProviderAWS:
		return []string{"aws", "ec2", "get-console-output", "--region=" + provider.Region, "--instance-id=" + id, "--latest", "--query=Output", "--output=text"}
	case spec.ProviderGCP:
		return []string{"gcloud", "compute", "instances", "get-serial-port-output", id, "--project=" + provider.Project, "--zone=" + provider.Zone}
	case spec.ProviderOpenStack, spec.ProviderOVH:
		words := []string{"openstack", "console", "log", "show", id}
		if provider.Region != "" {
			words = append(words, "--os-region-name="+provider.Region)
		}
		return words
	default:
		return nil
	}
}
