package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (c *Cluster) checkOVH(r *report) {
	const maxVLAN, smallestSystemGB = 4000, 10
	provider := &c.Provider
	provider.Region, provider.Gateway = strings.ToUpper(provider.Region), strings.ToLower(provider.Gateway)
	require(r, "provider.region", provider.Region != "", "name one such as GRA11 or SBG5")
	require(r, "provider.project", provider.Project != "", "give the id of the Public Cloud project")
	require(r, "provider.vlan_id", provider.VLAN != nil, "choose a vRack VLAN that the project does not use yet")
	if provider.VLAN != nil && (*provider.VLAN < 0 || *provider.VLAN > maxVLAN) {
		r.add("provider.vlan_id", "is %d; it must be from 0 to %d", *provider.VLAN, maxVLAN)
	}
	if sizes := []string{"s", "m", "l", "xl", "2xl", "3xl"}; !slices.Contains(sizes, provider.Gateway) {
		r.add("provider.gateway", "use one of: %s", strings.Join(sizes, ", "))
	}
	if *c.Storage.DataGB < smallestSystemGB {
		r.add("storage.data_gb", "is %d; the head boots from this volume, which needs at least %d", *c.Storage.DataGB, smallestSystemGB)
	}
	if provider.EncryptionKey != "" {
		checkPattern(r, "provider.encryption_key", provider.EncryptionKey, regexp.MustCompile(`^[^/]+/[^/]+$`), "DOMAIN_ID/KEY_ID")
	}
	c.checkShareSizes(r, 150)
}

func (c *Cluster) checkShareSizes(r *report, smallestGB int) {
	for i, share := range c.Storage.Managed {
		if share.SizeGB != nil && *share.SizeGB < smallestGB {
			r.add(fmt.Sprintf("storage.managed[%d].size_gb", i), "is %d; the smallest share on %s has %d", *share.SizeGB, c.Provider.Type, smallestGB)
		}
	}
}

func (c *Cluster) checkOpenStack(r *report) {
	require(r, "image", c.Image != "", "'openstack image list' shows the names")
	c.requireFlavors(r, "'openstack flavor list' shows the names")
	c.checkExistingNetwork(r)
	if c.Provider.Subnet != "" && len(c.Storage.Managed) > 0 && c.Scales() {
		r.add("storage.managed", "in an existing subnet a share admits machines by address, so no pool can scale")
	}
}

func (c *Cluster) checkGCP(r *report) {
	c.checkZone(r, `^([a-z]+-[a-z]+\d+)-[a-z]$`, "europe-west4-a")
	require(r, "provider.project", c.Provider.Project != "", "give the project's id")
	c.requireFlavors(r, "give a machine type, such as n2-standard-4")
	c.checkExistingNetwork(r)
	c.checkNameLengths(r)
	needs(r, "provider.subnet_project", "provider.subnet")
	c.checkShareSizes(r, 1024)
}

func (c *Cluster) checkIBM(r *report) {
	provider := &c.Provider
	c.checkZone(r, `^([a-z]+-[a-z]+)-\d$`, "eu-de-1")
	require(r, "image", c.Image != "", "'ibmcloud is images' shows the names")
	c.requireFlavors(r, "give a profile, such as bx2-4x16")
	c.checkExistingNetwork(r)
	c.checkNameLengths(r)
	c.checkShareSizes(r, 10)
	if strings.HasPrefix(c.Name+"-", "ibm-") {
		r.add("name", "IBM keeps names that start with ibm- for itself")
	}
	if logs := provider.FlowLogs; logs != nil {
		require(r, "provider.flow_logs.bucket", logs.Bucket != "", "name a bucket in the cluster's region")
	}
	if dns := provider.PrivateDNS; dns != nil {
		checkPattern(r, "provider.private_dns.domain", dns.Domain, serverPattern(), "a domain such as hpc.example")
		if dns.Resolver != "new" {
			needs(r, "provider.private_dns.resolver", "provider.private_dns.instance")
		}
	}
	if vpn := provider.VPN; vpn != nil {
		require(r, "provider.vpn.peer_address", vpn.PeerAddress != "", "give the public address of the site's gateway")
		require(r, "provider.vpn.peer_cidrs", len(vpn.PeerCIDRs) > 0, "list the site's networks")
		checkAllowedIPs(r, "provider.vpn.peer_cidrs", &vpn.PeerCIDRs)
	}
}

func (c *Cluster) checkAWS(r *report) {
	c.checkZone(r, `^([a-z]+(?:-[a-z]+)+-\d+)[a-z]$`, "eu-west-1a")
	c.requireFlavors(r, "give an instance type, such as c7i.xlarge")
	c.checkExistingNetwork(r)
	if key := c.Provider.EncryptionKey; key != "" && !r.faulty["provider.zone"] {
		checkPattern(r, "provider.encryption_key", key, regexp.MustCompile(`^arn:[a-z-]+:kms:`+c.Provider.Region+`:\d{12}:key/`), "the ARN of a key in the region")
	}
	for field, pool := range c.machineKinds() {
		if pool.Image == c.Image {
			field = ""
		}
		if pool.Image != "" {
			checkPattern(r, field+"image", pool.Image, awsImage(), "an AMI's id, or OWNER/NAME")
		}
	}
	for i, entry := range c.Provider.Machines {
		checkChoice(r, fmt.Sprintf("provider.machines[%d].disk_type", i), entry.DiskType, "gp3", "gp2", "io2", "standard")
	}
}

var awsImage = lazily(`^(ami-[0-9a-f]+|(\d{12}|self|amazon)/.+)$`)

func (c *Cluster) checkOpenNebula(r *report) {
	require(r, "provider.network", c.Provider.Network != "", "'onevnet list' shows the names")
	c.checkExistingNetwork(r)
	for field, pool := range c.machineKinds() {
		require(r, "provider.template", c.Provider.Template != "" || pool.Settings.Template != "", "'onetemplate list' shows the names")
		if _, stated := LocalSize(pool.Flavor); !stated && pool.Flavor != "" {
			r.add(field+"flavor", "expected a size such as 4cpu-8gb; leave it out for the template's")
		}
	}
}

func (c *Cluster) checkOwnModule(r *report) {
	require(r, "provider.module", c.Provider.Module != "", "give the source of a module, such as ./my-cloud")
	for name := range c.Provider.Settings {
		if !identifier().MatchString(name) || slices.Contains(takenInputs, name) {
			r.add("provider.settings."+printable(name), "cannot be the name of a module's own input")
		}
	}
}

// checkZone takes the region from the pattern's group.
func (c *Cluster) checkZone(r *report, pattern, example string) {
	provider, zone := &c.Provider, regexp.MustCompile(pattern)
	provider.Zone = strings.ToLower(provider.Zone)
	checkPattern(r, "provider.zone", provider.Zone, zone, "a zone such as "+example)
	provider.Region = zone.ReplaceAllString(provider.Zone, "$1")
}

func (c *Cluster) requireFlavors(r *report, advice string) {
	for field, pool := range c.machineKinds() {
		require(r, field+"flavor", pool.Flavor != "" || pool.Settings.Template != "", advice)
	}
}

func (c *Cluster) checkExistingNetwork(r *report) {
	if c.Provider.Subnet == "" && c.Provider.Network == "" {
		return
	}
	require(r, "network.cidr", r.written("network.cidr"), "give a range that holds all the machines' addresses in the existing network")
	if len(c.Network.DNS) > 0 {
		r.add("network.dns", "has no effect on an existing subnet")
	}
}

// checkNameLengths is for clouds whose names have 63 characters. Ours also hold the cluster's id, a node's number and a kind.
func (c *Cluster) checkNameLengths(r *report) {
	const longest = 40
	for field, pool := range c.machineKinds() {
		if len(c.Name)+len(pool.Name) > longest {
			r.add(field+"name", "with the cluster's name, it can have %d characters on %s", longest, c.Provider.Type)
		}
	}
}
