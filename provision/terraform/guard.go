package terraform

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

var (
	// Clouds show a rebuild or a resize as an update, so of a VM or disk only these may change.
	harmless = regexp.MustCompile(`^(name|description|timeouts|(all_|effective_|terraform_)?(tags|labels|metadata)(_all)?|.*security_group.*|` +
		`checksum|updated(_at)?|current_state|(resource_)?status)$`)
	diskSize = regexp.MustCompile(`^(size(_\w+)?|capacity)$`)
	// Many attributes are only "known after apply". That is taken as a change for these alone.
	telling = regexp.MustCompile(`image|flavor|(instance|machine)_type|user_data|^ami$|boot|block_device|template`)
)

// Permit is what the user's change asks for.
type Permit struct {
	// Machines may be removed or replaced, with all that bears their names.
	Machines map[string]bool
	// Data is set if there is nothing on the data disk to lose.
	Data bool
	// BlankShares is set if the same holds for the managed shares and the storage node's disk, which outlive a lost head.
	BlankShares bool
	// Shares is set if the managed shares and the storage node's disk may go that the file no longer has, and be made anew if they are lost.
	Shares bool
}

func (p Permit) isBlank(disk Change) bool {
	if disk.isKept() && !disk.isDataDisk() {
		return p.BlankShares
	}
	return p.Data
}

// Guard refuses a plan that would remove, replace or rebuild a VM or a disk beyond what is permitted.
func (p *Plan) Guard(permit Permit) error {
	var harms []string
	for _, drifted := range p.shown.ResourceDrift {
		if gone := changeOf(drifted); gone.Action == Delete && gone.isKept() && p.wants(gone.Resource) && !permit.isBlank(gone) && (gone.isDataDisk() || !permit.Shares) {
			return fmt.Errorf("the cloud no longer shows the %s (%s), and nothing was changed. Are the credentials and the region this cluster's? "+
				"If it is really gone, 'hpcagent down --delete-data' removes the rest, and --delete-data with 'up' or 'restore' makes a share anew, empty", gone.Resource, gone.Address)
		}
	}
	for _, planned := range p.shown.ResourceChanges {
		if harm := p.harmOf(planned, permit); harm != "" {
			harms = append(harms, harm)
		}
	}
	if len(harms) == 0 {
		return nil
	}
	return errors.New("nothing was changed, as Terraform would do what the cluster file's change does not ask for:\n  " + strings.Join(harms, "\n  "))
}

func (p *Plan) harmOf(planned *tfjson.ResourceChange, permit Permit) string {
	change := changeOf(planned)
	_, ofMachine := p.inputs.Machines[change.Key]
	holdsData := change.IsVM() || change.isDisk()
	switch {
	case change.Action == Create && change.isDataDisk() && !permit.Data:
		return fmt.Sprintf("make a blank data disk (%s), as its state lacks the one with the homes; is that state lost, or the backend another?", change.Address)
	case change.Action == "" || change.Action == Create || change.isBookkeeping() || !holdsData && !ofMachine:
		return ""
	case change.isDisk() && permit.isBlank(change), permit.Machines[change.Key] && !change.isKept():
		return ""
	case change.Name == shareResource && change.Action == Update, change.isKept() && !p.wants(change.Resource) && permit.Shares:
		return ""
	case change.isKept() && !p.wants(change.Resource):
		return fmt.Sprintf("%s with all its files; if that is meant, add --delete-data to 'up'", change)
	case planned.ActionReason == "replace_because_tainted" && !change.isDisk():
		// It was never finished, or an admin has marked it.
		return ""
	case change.Action != Update:
		return fmt.Sprintf("%s (%s)%s", change, change.Address, because(planned.Change.ReplacePaths))
	}
	if attributes := harmfulAttributes(planned.Change, change.isKept()); holdsData && len(attributes) > 0 {
		return fmt.Sprintf("%s (%s) in %s, which can wipe or restart it", change, change.Address, strings.Join(attributes, ", "))
	}
	return ""
}

// wants reports whether the inputs still have something that is kept.
func (p *Plan) wants(kept Resource) bool {
	_, isShare := p.inputs.Cluster.Shares[kept.Key]
	return kept.isDataDisk() || isShare || kept.Name == storageResource && p.inputs.Cluster.StorageGB != nil
}

func because(paths []any) string {
	var attributes []string
	for _, path := range paths {
		if steps, _ := path.([]any); len(steps) > 0 {
			attributes = append(attributes, fmt.Sprint(steps[0]))
		}
	}
	if len(attributes) == 0 {
		return ""
	}
	return ", because of " + strings.Join(slices.Compact(attributes), ", ")
}

func harmfulAttributes(change *tfjson.Change, mayGrow bool) []string {
	before, _ := change.Before.(object)
	after, _ := change.After.(object)
	unknown, _ := change.AfterUnknown.(object)
	var attributes []string
	for _, name := range slices.Sorted(maps.Keys(before)) {
		changes := !harmless.MatchString(name) && !reflect.DeepEqual(before[name], after[name])
		if unknown[name] == true {
			changes = telling.MatchString(name)
		}
		was, _ := before[name].(float64)
		if is, _ := after[name].(float64); mayGrow && diskSize.MatchString(name) && is > was {
			continue
		}
		if changes {
			attributes = append(attributes, name)
		}
	}
	return attributes
}
