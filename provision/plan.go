package provision

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"hpcagent/proto/spec"
	"hpcagent/provision/terraform"
)

// Plan is what Up would do.
type Plan struct {
	// Machines are those that there will be, and Leaving those that go.
	Machines, Leaving []Machine
	// Create is set if the machines are new, and Change if those that exist get another cluster file.
	Create, Change bool
	// KeptHomes is set if new machines will get the homes of earlier ones.
	KeptHomes bool
	// Cloud is what Terraform would do.
	Cloud []terraform.Change
	// Old is the cluster file that a Change replaces.
	Old []byte
	// Vacated are the nodes that stay, and must first finish their jobs. Reimaged are then replaced, a batch at a time.
	Vacated, Reimaged []string
	// Outdated never joined, and were asked for with what the file no longer says. Modules ignore much of that, so they are replaced.
	Outdated []string
	// Elastic has the addresses of the nodes that come and go. Retired are those that must first finish their jobs and be deleted.
	Elastic map[string]netip.Addr
	Retired []string
	// Notes are what else the admin should know before agreeing.
	Notes []string
}

// plan checks that the cluster can go from what it is to source. It changes nothing, and asks no cloud.
func (c *Cluster) plan(source Source) (Plan, error) {
	if !source.File.Provisioned() {
		return Plan{}, errors.New("provider none is for machines that you already have: run 'hpcagent init -f FILE' on the one that is to be the head")
	}
	plan := Plan{Create: len(c.state.Machines) == 0}
	plan.Machines, plan.Leaving, plan.Elastic = planMachines(source.File, slices.Concat(c.state.Machines, c.state.Leaving), c.state.Elastic, c.removed()...)
	plan.KeptHomes = plan.Create && c.state.hasData()
	plan.Change = !plan.Create && !bytes.Equal(source.Text, c.state.latestFile())
	if err := c.checkChange(source, plan); err != nil {
		return plan, err
	}
	if len(plan.Machines)+len(plan.Elastic) == *source.File.Head.Count {
		return plan, errors.New("this would leave no node; 'hpcagent down' removes the cluster")
	}
	c.explain(source, &plan)
	if source.File.OnCloud() {
		plan.Outdated = c.outdated(source.File)
		return plan, nil
	}
	return plan, c.vmsFor(source).Check()
}

func (c *Cluster) outdated(next *spec.Cluster) (names []string) {
	for _, machine := range c.state.Machines {
		asked := func(file *spec.Cluster) []any {
			pool := file.PoolOf(machine.Name)
			return []any{pool.Edition(), pool.Hardware(), file.Provider.Template, file.Provider.Network, file.Provider.ExternalNetwork}
		}
		if machine.Known == "" && next.PoolOf(machine.Name) != nil && !reflect.DeepEqual(asked(c.File), asked(next)) {
			names = append(names, machine.Name)
		}
	}
	return names
}

// explain adds what a change does to the nodes that stay.
func (c *Cluster) explain(source Source, plan *Plan) {
	if !c.state.formed() {
		return
	}
	accepted := c.accepted()
	var reshaped []string
	for _, node := range plan.Machines[1:] {
		switch pool, _ := spec.SplitNodeName(node.Name); {
		case node.Known == "" || spec.IsHead(node.Name) || slices.Contains(c.intent.replace, node.Name):
		case source.File.OnCloud() && node.Image != source.File.Pool(pool).Edition() && !c.intent.isSet():
			plan.Reimaged = append(plan.Reimaged, node.Name)
			fallthrough
		default:
			if accepted.Reshapes(source.File, pool) {
				reshaped = append(reshaped, node.Name)
			}
		}
	}
	reshaped, plan.Retired = append(reshaped, accepted.ReshapedElastic(source.File)...), retired(accepted, source.File)
	plan.Old, plan.Vacated = c.state.File, slices.Concat(reshaped, c.intent.replace)
	note := func(nodes []string, what string) {
		if len(nodes) > 0 {
			plan.Notes = append(plan.Notes, fmt.Sprintf(what, spec.Few(nodes)))
		}
	}
	note(reshaped, "These finish their jobs and take no others until the change is made: %s.")
	note(spec.HeadsAmong(c.intent.replace), "These leave the heads for good, and new machines take their places: %s.")
	note(slices.DeleteFunc(slices.Clone(c.intent.replace), spec.IsHead), "These finish their jobs, and are then made anew: %s.")
	note(spec.HeadsAmong(namesOf(plan.Leaving)), "These leave the heads, and are then deleted: %s.")
	note(append(slices.DeleteFunc(namesOf(plan.Leaving), spec.IsHead), plan.Retired...), "These finish their jobs, and are then deleted: %s.")
	note(plan.Reimaged, "These are made anew for the image or the trigger, a tenth at a time, each after its jobs: %s. The head keeps its system.")
}

// planMachines keeps what is known of the machines that stay.
func planMachines(file *spec.Cluster, existing []Machine, kept map[string]netip.Addr, removed ...string) (machines, leaving []Machine, elastic map[string]netip.Addr) {
	known, addresses := map[string]Machine{}, map[string]netip.Addr{}
	for name, address := range kept {
		if file.Network.CIDR.Contains(address) {
			addresses[name] = address
		}
	}
	for _, machine := range existing {
		if known[machine.Name] = machine; file.Network.CIDR.Contains(machine.Address) {
			addresses[machine.Name] = machine.Address
		}
	}
	addresses = file.PlanAddresses(addresses)
	add := func(name, flavor string, diskGB *int) {
		machine := known[name]
		machine.Name, machine.Address, machine.Flavor, machine.DiskGB = name, addresses[name], flavor, diskGB
		machines = append(machines, machine)
	}
	elastic = map[string]netip.Addr{}
	for _, name := range file.HeadNames() {
		add(name, file.Head.Flavor, file.Head.DiskGB)
	}
	for _, pool := range file.Pools {
		for index := 1; index <= *pool.Count; index++ {
			if name := spec.NodeName(pool.Name, index); index > pool.Fixed() {
				elastic[name] = addresses[name]
				delete(addresses, name)
			} else if slices.Contains(removed, name) {
				delete(addresses, name)
			} else {
				add(name, pool.Flavor, pool.DiskGB)
			}
		}
	}
	for _, machine := range existing {
		if _, stays := addresses[machine.Name]; !stays {
			leaving = append(leaving, machine)
		}
	}
	return machines, leaving, elastic
}

func (c *Cluster) checkChange(source Source, plan Plan) error {
	if c.File == nil {
		return nil
	}
	old, next := c.File, source.File
	var lasting spec.Objections
	lasting.Keep("provider.type", old.Provider.Type, next.Provider.Type)
	lasting.Keep("provider.backend", old.Provider.Backend, next.Provider.Backend)
	lasting.Keep("provider.region", old.Provider.Region, next.Provider.Region)
	lasting.Keep("provider.project", old.Provider.Project, next.Provider.Project)
	lasting.Keep("provider.zone", old.Provider.Zone, next.Provider.Zone)
	lasting.KeepVault(old, next)
	if c.state.hasData() {
		// A size that was asked for since is left out, so that one which the cloud has refused can be taken back.
		lasting.KeepData(cmp.Or(c.accepted(), old), next)
	} else if old.Provider.Type == spec.ProviderOVH {
		lasting.Keep("the image on the head's disk", old.PoolOf(spec.HeadName).Image, next.PoolOf(spec.HeadName).Image)
	}
	if len(lasting) > 0 {
		return c.refuse(lasting, "give the new cluster another name, or first run 'hpcagent down --delete-data'")
	}
	if running := c.objections(source, plan); len(running) > 0 {
		return c.refuse(running, "to replace the machines and keep the homes, run 'hpcagent down' and then this again")
	}
	return nil
}

func (c *Cluster) refuse(objections spec.Objections, advice string) error {
	if c.state.Catalog {
		advice = "order a new cluster for that"
	}
	return fmt.Errorf("cluster %s is left as it is: %s; %s", c.Name, objections, advice)
}

// objections are to what the machines that exist cannot follow.
func (c *Cluster) objections(source Source, plan Plan) (objections spec.Objections) {
	old, next := c.File, source.File
	if !plan.Create && !next.OnCloud() {
		objections.Keep("image", c.vms().ImageOf(spec.HeadName), c.vmsFor(source).ImageOf(spec.HeadName))
		objections.Keep("provider", old.Provider, next.Provider)
	}
	// On a cloud, machines that the head has not taken over hold nothing, and are simply made anew.
	if plan.Create || next.OnCloud() && !c.state.formed() {
		return objections
	}
	objections.KeepNetwork(old, next)
	objections.Keep("the head's flavor, disk, arch or part of provider.machines", old.PoolOf(spec.HeadName).Hardware(), next.PoolOf(spec.HeadName).Hardware())
	if moved := c.moved(plan); len(moved) > 0 {
		objections = append(objections, "the address of "+spec.Few(moved)+" cannot change")
	}
	staying := map[string]int{}
	for _, machine := range plan.Machines[1:] {
		if pool, _ := spec.SplitNodeName(machine.Name); machine.Known != "" || !next.OnCloud() {
			staying[pool]++
		}
	}
	for _, pool := range next.Pools {
		if was := old.Pool(pool.Name); was != nil && staying[pool.Name] > 0 {
			objections.Keep("the flavor or disk of pool "+pool.Name, []any{was.Flavor, was.DiskGB}, []any{pool.Flavor, pool.DiskGB})
			objections.Keep("the placement of pool "+pool.Name+" or its part of provider.machines", []any{was.Placement, was.Settings}, []any{pool.Placement, pool.Settings})
			if node := spec.NodeName(pool.Name, 1); !next.OnCloud() && old.Image == next.Image {
				objections.Keep("the image of pool "+pool.Name, c.vms().ImageOf(node), c.vmsFor(source).ImageOf(node))
			}
		}
	}
	if !c.state.formed() {
		return objections
	}
	// The head would refuse these too, but only once machines had been made or removed.
	return append(objections, c.accepted().Objections(next, staying)...)
}

// moved names the machines that exist, and that the plan gives another address.
func (c *Cluster) moved(plan Plan) (names []string) {
	planned := map[string]netip.Addr{}
	for _, machine := range plan.Machines {
		planned[machine.Name] = machine.Address
	}
	for _, machine := range c.state.Machines {
		if address, stays := planned[machine.Name]; stays && machine.Known != "" && address != machine.Address && c.File.Network.CIDR.Contains(address) {
			names = append(names, machine.Name)
		}
	}
	return names
}
