package spec

import (
	"encoding/json"
	"strings"
)

// AWS has room for 50, of which the modules need some.
const maxTags = 40

var (
	tagName     = lazily(`^[A-Za-z][\w-]{0,62}$`)
	tagValue    = lazily(`^\w([\w .-]{0,61}\w)?$`)
	googleLabel = lazily(`^[a-z0-9_-]+$`)
	reservedTag = lazily(`(?i)^(hpcagent|name$)`)
)

// checkTags also makes every value text.
func (c *Cluster) checkTags(r *report) {
	if !withinLimit(r, "tags", len(c.Tags), maxTags) {
		return
	}
	for name, value := range c.Tags {
		text, _ := value.(string)
		if typed, ok := value.(json.RawMessage); ok {
			text = string(typed)
		}
		field := "tags." + printable(name)
		checkPattern(r, field, name, tagName(), "a name of up to 63 letters, digits and _-")
		checkPattern(r, field, text, tagValue(), "a value of up to 63 letters, digits, spaces and _.-")
		if c.Tags[name] = text; reservedTag().MatchString(name) {
			r.add(field, "is hpcagent's to set")
		} else if c.Provider.Type == ProviderGCP && !googleLabel().MatchString(name+text) {
			r.add(field, "Google's labels hold only lower-case letters, digits and _-, as in %s", strings.ToLower(name))
		}
	}
}
