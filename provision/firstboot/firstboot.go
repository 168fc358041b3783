// Package firstboot writes the user-data of a new machine: one small script that is safe to run again.
package firstboot

import (
	"embed"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"

	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

//go:embed *.sh.tmpl
var scripts embed.FS

// Head is a head's first boot. It only opens the door for the provisioner.
type Head struct {
	AdminKey string
	// HostKey is a private key in PEM. It is replaced over the first connection, so reading it later gains nothing.
	HostKey string
}

// Node is a node's first boot.
type Node struct {
	AdminKey     string
	Token        trust.Token
	BinaryURL    string
	BinarySHA256 string
}

// Script returns the user-data.
func (h Head) Script() (string, error) { return render("head.sh.tmpl", h) }

// Script returns the user-data.
func (n Node) Script() (string, error) { return render("node.sh.tmpl", n) }

func render(name string, data any) (string, error) {
	functions := template.FuncMap{"quote": shellescape.Quote, "admin": func() string { return spec.AdminUser }}
	parsed, err := template.New(name).Funcs(functions).ParseFS(scripts, name, "admin.sh.tmpl")
	if err != nil {
		return "", err
	}
	var script strings.Builder
	err = parsed.Execute(&script, data)
	return script.String(), err
}
