// Command schemagen prints the JSON Schema of the cluster file.
package main

import (
	"encoding/json"
	"log"
	"net/netip"
	"os"
	"reflect"

	"github.com/invopop/jsonschema"

	"hpcagent/proto/spec"
)

// remoteHome is the long form of spec.Home.
type remoteHome struct {
	Server string `json:"server" jsonschema:"required" help:"The NFS server's name or IPv4 address."`
	Path   string `json:"path" jsonschema:"required" help:"The folder on it that holds the homes."`
}

func main() {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true, LookupComment: help}
	remote := reflector.Reflect(remoteHome{})
	remote.Version = ""
	reflector.Mapper = func(goType reflect.Type) *jsonschema.Schema {
		switch goType {
		case reflect.TypeFor[netip.Prefix]():
			return &jsonschema.Schema{Type: "string", Pattern: `^\d+\.\d+\.\d+\.\d+/\d+$`}
		case reflect.TypeFor[spec.Home]():
			return &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Enum: []any{spec.HomeFromHead, spec.HomeNone}}, remote}}
		}
		return nil
	}
	schema := reflector.Reflect(spec.Cluster{})
	schema.Title = "hpcagent cluster file"
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(schema); err != nil {
		log.Fatal(err)
	}
}

func help(goType reflect.Type, name string) string {
	if goType.Kind() != reflect.Struct {
		return ""
	}
	field, _ := goType.FieldByName(name)
	return field.Tag.Get("help")
}
