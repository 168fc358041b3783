package provision

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"

	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

// Source is a cluster file.
type Source struct {
	Text []byte
	File *spec.Cluster
	// Image is File.Image, with a relative path made absolute.
	Image string
}

// NewSource parses the file at path, whose content is text. An image is looked for from that file's folder.
func NewSource(path string, text []byte) (Source, error) {
	file, err := spec.Parse(path, text)
	if err != nil {
		return Source{}, err
	}
	source := Source{Text: text, File: file, Image: file.Image}
	if file.Provider.Type == spec.ProviderLocal && local.IsImageFile(file.Image) && !filepath.IsAbs(file.Image) {
		source.Image, err = filepath.Abs(filepath.Join(filepath.Dir(path), file.Image))
	}
	return source, err
}

// Plan is what Up would do.
type Plan struct {
	Machines []Machine
	// Create is set if the machines are new, and Change if those that exist get another cluster file.
	Create, Change bool
	// KeptHomes is set if new machines will get the homes of earlier ones.
	KeptHomes bool
}

// Plan checks that source can be brought up here. It changes nothing.
func (c *Cluster) Plan(source Source) (Plan, error) {
	if !source.File.Provisioned() {
		return Plan{}, errors.New("provider none is for machines that you already have: run 'hpcagent init -f FILE' on the one that is to be the head")
	}
	plan := Plan{Machines: planMachines(source.File, c.state.Machines), Create: len(c.state.Machines) == 0}
	plan.KeptHomes = plan.Create && c.Homes() != ""
	plan.Change = !plan.Create && !bytes.Equal(source.Text, c.state.File)
	if plan.Change {
		sameMachine := func(a, b Machine) bool { return a.Name == b.Name && a.Address == b.Address && a.Flavor == b.Flavor }
		if !slices.EqualFunc(plan.Machines, c.state.Machines, sameMachine) || source.Image != c.state.Image ||
			source.File.Network != c.File.Network || !reflect.DeepEqual(source.File.Provider, c.File.Provider) {
			return plan, fmt.Errorf("cluster %s exists with other machines, image, network or provider settings; "+
				"to replace them and keep the homes, run 'hpcagent down' and then this again", c.Name)
		}
	}
	return plan, c.vmsFor(source).Check()
}

func planMachines(file *spec.Cluster, existing []Machine) []Machine {
	known := map[string]netip.Addr{}
	for _, machine := range existing {
		known[machine.Name] = machine.Address
	}
	addresses := file.PlanAddresses(known)
	machines := []Machine{{Name: spec.HeadName, Address: file.HeadAddress(), Flavor: file.Head.Flavor}}
	for _, pool := range file.Pools {
		for index := 1; index <= *pool.Count; index++ {
			name := spec.NodeName(pool.Name, index)
			machines = append(machines, Machine{Name: name, Address: addresses[name], Flavor: pool.Flavor})
		}
	}
	return machines
}
