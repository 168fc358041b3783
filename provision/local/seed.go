package local

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"text/template"

	"github.com/google/renameio/v2"
	"github.com/kdomanski/iso9660"

	"hpcagent/proto/spec"
)

//go:embed *.tmpl
var seedTemplates embed.FS

// seedFiles plays the part of a cloud's metadata service. The user-data is the same as on a cloud.
func (c *Cluster) seedFiles(machine Machine) (map[string]string, error) {
	data := struct {
		ClusterMAC, OutsideMAC, Proxy string
		Address, Outside              netip.Prefix
		Gateway, DNS                  netip.Addr
		Egress                        bool
	}{
		ClusterMAC: clusterMAC(machine.Address), OutsideMAC: outsideMAC,
		Address: netip.PrefixFrom(machine.Address, c.File.Network.CIDR.Bits()),
		Outside: netip.PrefixFrom(outsideAddress(guestHost), spec.LocalOutsideNetwork.Bits()),
		Gateway: outsideAddress(gatewayHost), DNS: outsideAddress(dnsHost), Egress: *c.File.Provider.Egress,
	}
	if c.File.Provider.PackageProxy != "" {
		data.Proxy = fmt.Sprintf("http://%s:%d", outsideAddress(proxyHost), proxyPort)
	}
	files := map[string]string{
		"user-data": machine.UserData,
		"meta-data": fmt.Sprintf("instance-id: %q\nlocal-hostname: %[1]q\n", machine.Name),
	}
	templates, err := template.ParseFS(seedTemplates, "*.tmpl")
	for _, name := range []string{"vendor-data", "network-config"} {
		var content strings.Builder
		if err == nil {
			err = templates.ExecuteTemplate(&content, name+".tmpl", data)
		}
		files[name] = content.String()
	}
	return files, err
}

func (c *Cluster) writeSeed(machine Machine) error {
	if machine.UserData == "" {
		return fmt.Errorf("the files of %s are gone; 'hpcagent node replace' makes a node anew, and 'down' and then 'up' all machines", machine.Name)
	}
	files, err := c.seedFiles(machine)
	if err != nil {
		return err
	}
	writer, err := iso9660.NewWriter()
	if err != nil {
		return err
	}
	for name, content := range files {
		err = errors.Join(err, writer.AddFile(strings.NewReader(content), name))
	}
	var image bytes.Buffer
	if err := errors.Join(err, writer.WriteTo(&image, "cidata"), writer.Cleanup()); err != nil {
		return err
	}
	return renameio.WriteFile(c.vm(machine.Name).path(seedSuffix), image.Bytes(), 0o600, renameio.WithTempDir(c.Folder))
}
