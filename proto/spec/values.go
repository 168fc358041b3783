package spec

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
)

const maxValuesDepth = 16

// freeMapping reads settings whose keys and types only Terraform knows.
func (d *decoder) freeMapping(node *yaml.Node, field string, depth int) map[string]any {
	if node.Kind != yaml.MappingNode {
		d.report.add(field, "expected settings such as 'name: value', with a space after the colon")
		return nil
	}
	values := map[string]any{}
	for _, entry := range d.entries(node, false, 0) {
		child := field + "." + printable(entry.key.Value)
		switch _, seen := values[entry.key.Value]; {
		case seen && entry.merged:
		case seen:
			d.report.addAt(entry.key.Line, child, "already set on line %d", d.report.lines[child])
		default:
			d.report.lines[child] = entry.key.Line
			values[entry.key.Value] = d.freeValue(entry.value, child, depth+1)
		}
	}
	return values
}

func (d *decoder) freeValue(node *yaml.Node, field string, depth int) any {
	switch node = d.resolve(node); {
	case node == nil || isNull(node):
		return nil
	case depth > maxValuesDepth:
		d.report.add(field, "settings can be nested at most %d deep", maxValuesDepth)
		return nil
	case node.Kind == yaml.MappingNode:
		return d.freeMapping(node, field, depth)
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, entry := range node.Content {
			list[i] = d.freeValue(entry, fmt.Sprintf("%s[%d]", field, i), depth+1)
		}
		return list
	case node.Tag != "!!str" && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value)
	default:
		// What JSON would spell otherwise, such as 0755 or a date, stays as it was typed.
		return node.Value
	}
}
