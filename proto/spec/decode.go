package spec

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxValues is far more than the limits on the lists leave room for. It bounds what aliases can expand to.
const maxValues = 1 << 20

// Leaving one of these lists out does not mean none, so an empty one would be misread.
var notEmpty = lazily(`(^users|pools|roles|allowed_ips|dns|scopes)$`)

// wordOrSettings is a section for which the file may write one word.
type wordOrSettings interface {
	useWord(word string) error
	useSettings()
}

// decoder fills the cluster's types from YAML nodes. Unlike yaml.Unmarshal it goes on after a mistake,
// keeps each field's line, and reads a scalar by the field's type, so that "2" is a count and 007 a name.
type decoder struct {
	report *report
	budget int
}

func (d *decoder) value(node *yaml.Node, target reflect.Value, field string) {
	if node = d.resolve(node); node == nil {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	isPrefix := target.Type() == reflect.TypeFor[netip.Prefix]()
	_, hasWord := reflect.TypeAssert[wordOrSettings](target.Addr())
	isSection := target.Kind() == reflect.Slice || target.Kind() == reflect.Map || target.Kind() == reflect.Struct && !isPrefix && !hasWord
	switch {
	case isNull(node) && isSection:
	case isNull(node):
		d.report.add(field, "has no value; give it one, or remove the key for the default")
	case target.Kind() == reflect.Slice:
		d.list(node, target, field)
	case target.Kind() == reflect.Map:
		target.Set(reflect.ValueOf(Values(d.freeMapping(node, field, 0))))
	case isSection || hasWord && node.Kind != yaml.ScalarNode:
		d.mapping(node, target, field)
	case node.Kind != yaml.ScalarNode:
		d.report.add(field, "expected a single value")
	default:
		if err := setScalar(target, strings.TrimSpace(node.Value)); err != nil {
			d.report.add(field, "%v", err)
		}
	}
}

// resolve follows an alias, and returns nil once the budget is spent.
func (d *decoder) resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.budget -= 1 + len(node.Content)/2 + len(node.Value)/64; d.budget < 0 {
		return nil
	}
	return node
}

func (d *decoder) list(node *yaml.Node, target reflect.Value, field string) {
	if node.Kind != yaml.SequenceNode {
		d.report.add(field, "expected a list: start each entry with '- '")
		return
	}
	if len(node.Content) == 0 && notEmpty().MatchString(field) {
		d.report.add(field, "the list is empty; add an entry, or leave the key out for the default")
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, entry := range node.Content {
		entryField := fmt.Sprintf("%s[%d]", field, i)
		d.report.lines[entryField] = entry.Line
		if isNull(entry) {
			d.report.add(entryField, "the entry is empty")
		}
		d.value(entry, target.Index(i), entryField)
	}
}

func (d *decoder) mapping(node *yaml.Node, target reflect.Value, field string) {
	keys := keysOf(target.Type())
	known := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "-" })
	if node.Kind != yaml.MappingNode {
		d.report.add(field, "expected settings such as '%s: ...', with a space after the colon", known[0])
		return
	}
	if either, ok := reflect.TypeAssert[wordOrSettings](target.Addr()); ok {
		either.useSettings()
	}
	seen := map[string]int{}
	for _, entry := range d.entries(node, false, 0) {
		key, line := strings.TrimSpace(entry.key.Value), entry.key.Line
		child := strings.TrimPrefix(field+"."+printable(key), ".")
		switch {
		case seen[key] > 0 && entry.merged:
		case seen[key] > 0:
			d.report.addAt(line, child, "already set on line %d", seen[key])
		case !slices.Contains(known, key):
			d.report.addAt(line, child, "unknown key; %s", suggest(key, known))
		default:
			seen[key], d.report.lines[child] = line, line
			d.value(entry.value, target.Field(slices.Index(keys, key)), child)
		}
	}
}

type entry struct {
	key, value *yaml.Node
	merged     bool
}

// entries lists a mapping's own keys and then those that it merges in with "<<", so the first wins.
func (d *decoder) entries(node *yaml.Node, merged bool, depth int) []entry {
	const maxMergeDepth = 16
	var own, inherited []entry
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag != "!!merge" {
			own = append(own, entry{pair[0], pair[1], merged})
			continue
		}
		sources := pair[1:]
		if pair[1].Kind == yaml.SequenceNode {
			sources = pair[1].Content
		}
		for _, source := range sources {
			switch source = d.resolve(source); {
			case source == nil:
				return nil
			case source.Kind != yaml.MappingNode || depth == maxMergeDepth:
				d.report.addAt(pair[0].Line, "<<", "can only merge settings, at most %d deep", maxMergeDepth)
			default:
				inherited = append(inherited, d.entries(source, true, depth+1)...)
			}
		}
	}
	return append(own, inherited...)
}

func keysOf(structType reflect.Type) []string {
	var keys []string
	for field := range structType.Fields() {
		keys = append(keys, strings.TrimSuffix(field.Tag.Get("json"), ",omitzero"))
	}
	return keys
}

// printable shows invisible characters, which are a common reason for a key to be unknown.
func printable(key string) string {
	quoted := strconv.QuoteToASCII(shorten(key))
	return quoted[1 : len(quoted)-1]
}
