package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/provision/terraform"
)

var (
	devicePattern = regexp.MustCompile(`^(/dev/[\w./:*+-]+)?$`)
	exportPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*:/[\w./@+-]*$`)
)

// noteOutputs takes what the module says of the things that it has made, if that follows the contract.
func (c *Cluster) noteOutputs(ctx context.Context, outputs terraform.Outputs, change *change) error {
	var faults []string
	if outputs.SSHHost == "" || strings.ContainsAny(outputs.SSHHost, " \t\r\n\"%") || outputs.SSHPort == 0 {
		faults = append(faults, "ssh_host and ssh_port must say where the head is")
	}
	if !devicePattern.MatchString(outputs.DataDevice) {
		faults = append(faults, "data_device must be null or a path under /dev")
	}
	for i := range c.state.Machines {
		faults = append(faults, c.noteMachine(&c.state.Machines[i], outputs)...)
	}
	if c.File.Scales() {
		c.state.Base = json.RawMessage(cmp.Or(string(outputs.Base), "{}"))
	}
	if err := breachOf(append(faults, c.noteStorage(outputs, change)...)); err != nil {
		return err
	}
	c.state.SSHAddress, c.state.DataDevice = net.JoinHostPort(outputs.SSHHost, strconv.Itoa(outputs.SSHPort)), outputs.DataDevice
	change.spotNotice = outputs.SpotNotice
	return c.save(ctx)
}

func breachOf(faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("the module's outputs do not follow the contract: %s", strings.Join(faults, "; "))
}

func (c *Cluster) noteMachine(machine *Machine, outputs terraform.Outputs) []string {
	faults := c.noteAddress(machine, outputs)
	if machine.Made = outputs.MachineIDs[machine.Name]; machine.Made == "" {
		faults = append(faults, "machine_ids lacks "+machine.Name)
	}
	isPublic := c.isLogin(machine.Name) || spec.IsHead(machine.Name) && machine.Name != spec.HeadName
	if public := outputs.PublicAddresses[machine.Name]; isPublic && public == "" {
		faults = append(faults, "public_addresses lacks "+machine.Name)
	} else if isPublic {
		machine.Public = net.JoinHostPort(public, "22")
	}
	return faults
}

// noteAddress takes the one that the platform has chosen. The machine keeps it from then on, also when it is made anew.
func (c *Cluster) noteAddress(machine *Machine, outputs terraform.Outputs) []string {
	switch chosen, cidr := outputs.Addresses[machine.Name], c.File.Network.CIDR; {
	case machine.Address.IsValid():
	case !chosen.IsValid():
		return []string{"addresses lacks " + machine.Name}
	case !cidr.Contains(chosen):
		return []string{fmt.Sprintf("%s has got the address %s, which is outside network.cidr, %s", machine.Name, chosen, cidr)}
	case slices.Contains(slices.Collect(maps.Values(c.state.Elastic)), chosen):
		return []string{fmt.Sprintf("%s has got the address %s, which is an elastic node's; give its pool addresses too", machine.Name, chosen)}
	default:
		machine.Address = chosen
	}
	return nil
}

func (c *Cluster) noteStorage(outputs terraform.Outputs, change *change) (faults []string) {
	for _, share := range c.File.Storage.Managed {
		if !exportPattern.MatchString(outputs.Shares[share.Path]) {
			faults = append(faults, "shares must have server:/export for "+share.Path)
		}
	}
	hasNode := c.File.StoragePool() != nil
	if hasNode && (outputs.StorageDevice == "" || !devicePattern.MatchString(outputs.StorageDevice)) {
		faults = append(faults, "storage_device must be a path under /dev")
	}
	if hasNode || len(c.File.Storage.Managed) > 0 {
		change.storage = &hpcv1.PlatformStorage{Managed: outputs.Shares, StorageDisk: outputs.StorageDevice}
	}
	return faults
}
