package terraform

import (
	"context"
	"encoding/json"
	"errors"
	"os"
)

// inventorySource is empty for a module that has none.
func (s *Stack) inventorySource() string {
	source, err := s.root.moduleSource(s.folder)
	if _, missing := os.Stat(s.path(source + "/inventory")); err != nil || missing != nil {
		return ""
	}
	return source + "/inventory"
}

// lookUp asks the module's inventory, if it has one, for a resource's id. A data source fails when it finds nothing.
func (s *Stack) lookUp(ctx context.Context, resource Resource) (id string) {
	var inputs Inputs
	applied, _ := os.ReadFile(s.path(inputsFile))
	if s.inventorySource() == "" || json.Unmarshal(applied, &inputs) != nil {
		return ""
	}
	inventory := &Stack{folder: s.path("inventory"), program: s.program, note: s.note}
	root, _ := json.Marshal(object{
		"variable": object{"query": object{}},
		"module": object{"inventory": object{
			"source":  "../" + s.inventorySource(),
			"cluster": "${var.query.cluster}", "resource": "${var.query.resource}", "key": "${var.query.key}",
		}},
		"output": object{"id": object{"value": "${module.inventory.id}"}},
	})
	query, _ := json.Marshal(object{"query": object{"cluster": inputs.Cluster, "resource": resource.Name, "key": resource.Key}})
	err := errors.Join(os.MkdirAll(inventory.folder, 0o700), os.RemoveAll(inventory.path(stateFile)),
		os.WriteFile(inventory.path(rootFile), root, 0o600), os.WriteFile(inventory.path(inputsFile), query, 0o600))
	if err != nil || inventory.run(ctx, nil, "init", "-no-color", "-plugin-dir="+s.path(".terraform/providers")) != nil {
		return ""
	}
	_ = inventory.run(ctx, func(seen event) {
		if found := seen.Outputs["id"]; found != nil {
			id, _ = found.Value.(string)
		}
	}, "apply", "-json", "-auto-approve")
	return id
}
