package terraform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// The state as other admins last got it from here, or as this machine last got it from them.
const sharedState = "shared.tfstate"

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// LocalState returns the state in a stack's folder. There is none with a backend.
func LocalState(folder string) ([]byte, error) { return readIfThere(filepath.Join(folder, stateFile)) }

// MarkShared notes that other admins can now get this state.
func MarkShared(folder string, state []byte) error {
	if len(state) == 0 {
		return nil
	}
	return renameio.WriteFile(filepath.Join(folder, sharedState), state, 0o600, renameio.WithTempDir(folder))
}

// AdoptState takes over another admin's state. What was made or removed from here and not yet shared stays so:
// a firewall rule or a head may have been the only way to reach that state.
func AdoptState(folder string, theirs []byte) error {
	if len(theirs) == 0 {
		return nil
	}
	ours, oursErr := LocalState(folder)
	base, baseErr := readIfThere(filepath.Join(folder, sharedState))
	merged, err := mergeStates(base, ours, theirs)
	if err := errors.Join(oursErr, baseErr, err, os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(folder, stateFile), merged, 0o600, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	return MarkShared(folder, theirs)
}

// instance is one resource of a state, with the fields of the group that it is listed in.
type instance struct{ group, own object }

func (i instance) id() any {
	attributes, _ := i.own["attributes"].(object)
	return attributes["id"]
}

func readInstances(content []byte) (state object, instances map[string]instance, err error) {
	instances = map[string]instance{}
	if len(content) == 0 {
		return nil, instances, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	if err := decoder.Decode(&state); err != nil || fmt.Sprint(state["version"]) != "4" {
		return nil, nil, errors.New("a Terraform state is not in format 4")
	}
	groups, _ := state["resources"].([]any)
	for _, each := range groups {
		group, _ := each.(object)
		members, _ := group["instances"].([]any)
		for _, member := range members {
			own, _ := member.(object)
			instances[fmt.Sprintln(groupKey(group), own["index_key"], own["deposed"])] = instance{group, own}
		}
	}
	return state, instances, nil
}

func groupKey(group object) string {
	return fmt.Sprintln(group["module"], group["mode"], group["type"], group["name"])
}

func mergeStates(base, ours, theirs []byte) ([]byte, error) {
	if len(ours) == 0 || bytes.Equal(base, ours) {
		return theirs, nil
	}
	_, before, baseErr := readInstances(base)
	_, own, oursErr := readInstances(ours)
	state, merged, err := readInstances(theirs)
	if err := errors.Join(baseErr, oursErr, err); err != nil {
		return nil, err
	}
	for key, was := range before {
		if _, kept := own[key]; !kept && merged[key].id() == was.id() {
			delete(merged, key)
		}
	}
	for key, is := range own {
		if is.id() != before[key].id() {
			merged[key] = is
		}
	}
	groups := map[string]object{}
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		name := groupKey(merged[key].group)
		if groups[name] == nil {
			groups[name] = maps.Clone(merged[key].group)
			groups[name]["instances"] = []object{}
		}
		members, _ := groups[name]["instances"].([]object)
		groups[name]["instances"] = append(members, merged[key].own)
	}
	state["resources"] = slices.Collect(maps.Values(groups))
	return json.MarshalIndent(state, "", "  ")
}
