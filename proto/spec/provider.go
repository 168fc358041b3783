package spec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

type providers = []ProviderType

var (
	// These have a VPC with zones, spot machines and keys.
	publicClouds     = providers{ProviderGCP, ProviderIBM, ProviderAWS}
	cloudsButOVH     = append(providers{ProviderOpenStack, ProviderOpenNebula, ProviderTerraform}, publicClouds...)
	clouds           = append(providers{ProviderOVH}, cloudsButOVH...)
	provisioned      = append(providers{ProviderLocal}, clouds...)
	withStorageNodes = providers{ProviderIBM, ProviderTerraform}
	withIdentities   = providers{ProviderGCP, ProviderAWS, ProviderTerraform}
)

// providersOf lists the keys that only some providers take. With any other, one is an error and never ignored.
var providersOf = byKey([]limitedKeys{
	{provisioned, "image head.image head.arch pools[].image pools[].max storage.data_gb provider.binary_url"},
	{clouds, "autoscaler network.allowed_ips head.address provider.backend " +
		"pools[].allowed_ips pools[].addresses pools[].replace_trigger"},
	{cloudsButOVH, "tags head.disk_gb pools[].disk_gb pools[].placement"},
	{append(providers{ProviderTerraform}, publicClouds...), "pools[].spot"},
	{append(providers{ProviderOVH, ProviderOpenStack, ProviderTerraform}, publicClouds...), "storage.managed"},
	{append(providers{ProviderOVH}, publicClouds...), "provider.encryption_key"},
	{append(providers{ProviderOpenStack}, publicClouds...), "provider.subnet"},
	{append(providers{ProviderOpenNebula}, publicClouds...), "provider.machines"},
	{publicClouds, "provider.zone"},
	{providers{ProviderOVH, ProviderOpenStack}, "provider.region network.dns"},
	{providers{ProviderOVH, ProviderGCP}, "provider.project"},
	{providers{ProviderOpenStack, ProviderOpenNebula}, "provider.external_network"},
	{providers{ProviderOpenStack, ProviderGCP, ProviderTerraform}, "storage.managed[].flavor"},
	{providers{ProviderGCP, ProviderIBM, ProviderTerraform}, "storage.managed[].iops"},
	{providers{ProviderGCP, ProviderOpenNebula}, "provider.machines[].template"},
	{providers{ProviderGCP, ProviderAWS}, "provider.machines[].disk_type"},
	{providers{ProviderIBM, ProviderAWS, ProviderOpenNebula}, "provider.network"},
	{providers{ProviderIBM, ProviderAWS}, "provider.login_subnet provider.subnet_cidr provider.login_subnet_cidr " +
		"provider.service_subnet_cidr storage.managed[].address"},
	{providers{ProviderLocal}, "provider.egress provider.package_proxy"},
	{providers{ProviderOVH}, "provider.vlan_id provider.gateway"},
	{providers{ProviderGCP}, "provider.subnet_project provider.machines[].service_account provider.machines[].scopes provider.machines[].gpu_type " +
		"provider.machines[].spread_zones provider.machines[].interface provider.machines[].more_interfaces"},
	{providers{ProviderIBM}, "provider.resource_group provider.ssh_keys provider.flow_logs provider.private_dns provider.vpn " +
		"provider.machines[].dedicated_hosts"},
	{providers{ProviderOpenNebula}, "provider.template provider.datastore provider.insecure provider.create_timeout provider.reservation " +
		"provider.machines[].cpu_share provider.machines[].extra_disk_gb"},
	{providers{ProviderAWS}, "provider.machines[].instance_profile"},
	{providers{ProviderTerraform}, "provider.module provider.settings provider.head_firewall provider.assigns_addresses"},
})

type limitedKeys struct {
	takers providers
	keys   string
}

func byKey(limits []limitedKeys) map[string]providers {
	takers := map[string]providers{}
	for _, limit := range limits {
		for key := range strings.FieldsSeq(limit.keys) {
			takers[key] = limit.takers
		}
	}
	return takers
}

func listOf(takers providers) string {
	return strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(takers))), "[]")
}

var (
	listIndex   = lazily(`\[\d+\]`)
	identifier  = lazily(`^[A-Za-z_][\w-]*$`)
	secretName  = lazily(`(?i)(password|secret|secret_key|token|access_key|encryption_key|private_key(_pem)?|customer_key)$`)
	urlPassword = lazily(`://[^/@\s]*:[^/@\s]+@|password=`)
	// Terraform reads these in a module block, or hpcagent passes them itself.
	takenInputs = []string{"cluster", "machines", "user_data", "source", "providers", "count", "for_each", "depends_on", "version", "lifecycle", "locals"}
)

func (c *Cluster) checkProvider(r *report) {
	check, isKnown := map[ProviderType]func(*report){
		ProviderNone: func(*report) {}, ProviderLocal: c.checkLocal, ProviderTerraform: c.checkOwnModule,
		ProviderOVH: c.checkOVH, ProviderOpenStack: c.checkOpenStack, ProviderOpenNebula: c.checkOpenNebula,
		ProviderGCP: c.checkGCP, ProviderIBM: c.checkIBM, ProviderAWS: c.checkAWS,
	}[c.Provider.Type]
	if !isKnown {
		require(r, "provider.type", c.Provider.Type != "", "use one of: "+strings.Join(Providers(), ", "))
		r.add("provider.type", "%+q is not a provider in this version; %s", shorten(string(c.Provider.Type)), suggest(string(c.Provider.Type), Providers()))
		return
	}
	c.checkKeysHaveEffect(r)
	check(r)
	checkURL(r, "provider.binary_url", c.Provider.BinaryURL, "https", "http")
	if c.OnCloud() {
		require(r, "network.allowed_ips", len(c.Network.AllowedIPs) > 0, "list the public addresses from which the head takes SSH, this machine's among them")
		checkAllowedIPs(r, "network.allowed_ips", &c.Network.AllowedIPs)
		c.checkBackend(r)
		c.checkSubnets(r)
		c.checkTags(r)
	}
}

func (c *Cluster) checkKeysHaveEffect(r *report) {
	var unused []string
	for field := range r.lines {
		// These can be tens of thousands.
		if strings.HasPrefix(field, "users") {
			continue
		}
		if takers, limited := providersOf[listIndex().ReplaceAllString(field, "[]")]; limited && !slices.Contains(takers, c.Provider.Type) {
			unused = append(unused, field)
		}
	}
	// A section comes before its keys, which are then passed over.
	for _, field := range slices.Sorted(slices.Values(unused)) {
		r.add(field, "has no effect with provider %s; it is for %s", c.Provider.Type, listOf(providersOf[listIndex().ReplaceAllString(field, "[]")]))
	}
}

// needs requires the others if the file has field.
func needs(r *report, field string, others ...string) {
	for _, other := range others {
		require(r, other, r.written(other) || !r.written(field), field+" needs it")
	}
}

func require(r *report, field string, given bool, advice string) {
	if !given {
		r.add(field, "is missing; %s", advice)
	}
}

func checkAllowedIPs(r *report, field string, allowed *[]AddressRange) {
	withinLimit(r, field, len(*allowed), MaxAllowedIPs)
	slices.Sort(*allowed)
	*allowed = slices.Compact(*allowed)
}

func (c *Cluster) checkBackend(r *report) {
	backend := c.Provider.Backend
	if backend == nil {
		return
	}
	if !identifier().MatchString(backend.Type) {
		r.add("provider.backend.type", "expected the name of a Terraform backend, such as s3")
	}
	for name, value := range backend.Settings {
		// Values came from YAML, so they can be written as JSON.
		text, _ := json.Marshal(value)
		switch field := "provider.backend.settings." + printable(name); {
		case secretName().MatchString(name) || urlPassword().Match(text):
			r.add(field, "would put a secret into Terraform's plans; give it to the backend through the environment")
		case strings.Contains(string(text), "${") || strings.Contains(string(text), "%{"):
			r.add(field, "cannot hold ${ or %%{, which OpenTofu would evaluate")
		}
	}
}
