// Package firstboot writes the user-data of a new machine: one small script that is safe to run again.
package firstboot

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/netip"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"

	"hpcagent/proto/login"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

//go:embed *.sh.tmpl
var scripts embed.FS

// Head is a head's first boot. It only opens the door for the provisioner.
type Head struct {
	AdminKeys []string
	// StartsOver is set if what a kept disk holds is out of date: all machines are new, or the other heads have taken this one out.
	StartsOver bool
	// Nil where the platform has a firewall.
	Firewall *Firewall
	// HostKey is a private key in PEM. It is replaced over the first connection, so reading it later gains nothing.
	HostKey string
}

// Firewall lets only the cluster's machines reach a machine, and SSH from some addresses.
type Firewall struct {
	Network    netip.Prefix
	AllowedIPs []spec.AddressRange
}

// Node is the first boot of a node or of a further head.
type Node struct {
	AdminKeys []string
	Token     trust.Token
	// BinaryURLs are tried by turns.
	BinaryURLs   []string
	BinarySHA256 string
	// Nil unless it takes SSH from outside, on a platform with no firewall.
	Firewall *Firewall
}

// Script returns the user-data.
func (h Head) Script() (string, error) { return render("head.sh.tmpl", h) }

// Script returns the user-data.
func (n Node) Script() (string, error) { return render("node.sh.tmpl", n) }

// Script puts the firewall into effect, now and at each boot.
func (f Firewall) Script() (string, error) { return render("firewall.sh.tmpl", f) }

// Rules are in nftables' syntax.
func (f Firewall) Rules() string { return login.FirewallRules(f.Network.String(), f.AllowedIPs) }

// Mark differs between first boots that share a disk, as those of heads do that boot from the data disk.
func (h Head) Mark() string {
	key, _ := login.ParseKey(h.HostKey)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, key.Public(), h.Firewall)))[:16]
}

// Mark is empty, as a node's disk boots for the first time only once.
func (Node) Mark() string { return "" }

func render(name string, data any) (string, error) {
	functions := template.FuncMap{"quote": shellescape.Quote, "admin": func() string { return spec.AdminUser }}
	parsed, err := template.New(name).Funcs(functions).ParseFS(scripts, "*.sh.tmpl")
	if err != nil {
		return "", err
	}
	var script strings.Builder
	err = parsed.Execute(&script, data)
	return script.String(), err
}
