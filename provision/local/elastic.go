package local

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"hpcagent/provision/autoscale"
)

// The first of an elastic VM's files to be made, and the last to go.
const elasticSuffix = ".elastic"

// Elastic is a cluster's VMs that come and go.
type Elastic struct{ *Cluster }

func (c *Cluster) elasticNames() (names []string) {
	entries, _ := os.ReadDir(c.path(machinesFolder)) // there is none while the cluster is down
	for _, entry := range entries {
		if name, isMark := strings.CutSuffix(entry.Name(), elasticSuffix); isMark {
			names = append(names, name)
		}
	}
	return names
}

// Create starts each from a new disk.
func (e Elastic) Create(ctx context.Context, _ string, machines []autoscale.Machine, done func(string, error)) error {
	var group errgroup.Group
	for _, machine := range machines {
		err := errors.Join(os.WriteFile(e.vm(machine.Name).path(elasticSuffix), nil, 0o600), e.Cluster.Delete(ctx, []string{machine.Name}), e.plugIn(ctx, machine.Name))
		group.Go(func() error {
			if err == nil {
				err = e.startMachine(ctx, Machine{machine.Name, machine.Address, e.File.PoolOf(machine.Name).Flavor, machine.UserData}, nil)
			}
			done(machine.Name, err)
			return nil
		})
	}
	return group.Wait()
}

// Busy names none, as nothing but a VM outlives the process that asked for it.
func (Elastic) Busy(context.Context) (map[string]bool, error) { return map[string]bool{}, nil }

// Survey goes by the VMs' files and consoles.
func (e Elastic) Survey(_ context.Context, names []string, _ bool) (found []autoscale.Found, err error) {
	for _, name := range e.elasticNames() {
		if names != nil && !slices.Contains(names, name) {
			continue
		}
		machine, seen := autoscale.Found{Name: name, Stopped: !e.Running(name)}, e.Inspect(name)
		if seen.Failed {
			machine.Failure = seen.Words
		}
		found = append(found, machine)
	}
	return found, nil
}

// Delete leaves no file of theirs.
func (e Elastic) Delete(ctx context.Context, machines []autoscale.Found) error {
	var names []string
	for _, machine := range machines {
		names = append(names, machine.Name)
	}
	err := e.Cluster.Delete(ctx, names)
	for _, name := range names {
		if err == nil {
			err = os.RemoveAll(e.vm(name).path(elasticSuffix))
		}
	}
	return err
}
