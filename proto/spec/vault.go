package spec

import (
	"slices"
	"strings"
)

// Vault says where in a KV version 2 engine the credentials are. The login comes from the environment.
type Vault struct {
	Address        string      `json:"address" jsonschema:"required" help:"Such as https://vault.example.org:8200."`
	Namespace      string      `json:"namespace" help:"Default: VAULT_NAMESPACE, if that is set."`
	Mount          string      `json:"mount" help:"Where the KV version 2 engine is mounted. Default: secret."`
	Path           string      `json:"path" help:"The entry with the first user's password. {name} is the cluster's name. Default: hpcagent/{name}."`
	ManagementPath string      `json:"management_path" help:"The entry with the management key. Default: management/ and then path."`
	Fields         VaultFields `json:"fields" help:"The names of the entries' fields."`
	OnHead         bool        `json:"on_head" help:"Whether the head logs in too, and applies what others write. Always so for provider none."`
}

// VaultFields names the fields of the two entries.
type VaultFields struct {
	Username   string `json:"username" help:"Default: username."`
	Password   string `json:"password" help:"Default: password."`
	PrivateKey string `json:"private_key" help:"Default: private_key."`
	PublicKey  string `json:"public_key" help:"Default: public_key."`
}

// PendingPrefix starts the name of the field that holds a credential which is being put into effect.
const PendingPrefix = "pending_"

var (
	// No part is empty or ends in a dot, which Vault would read as another path.
	vaultPath  = lazily(`^([\w.@+=-]*[\w@+=-](/|$))+$`)
	vaultField = lazily(`^[\w.-]{1,64}$`)
)

// DefaultVaultFields are the names that count where a file gives none.
func DefaultVaultFields() VaultFields {
	return VaultFields{Username: "username", Password: "password", PrivateKey: "private_key", PublicKey: "public_key"}
}

// HeadKeepsCredentials reports whether the head can reach the password and the management key.
func (c *Cluster) HeadKeepsCredentials() bool {
	return !c.Provisioned() || c.Vault != nil && c.Vault.OnHead
}

func (v *Vault) fillDefaults(name string) {
	setIfZero(&v.Mount, "secret")
	setIfZero(&v.Path, "hpcagent/{name}")
	// Not below the consumer's path, where a policy with a wildcard would let the consumer read it.
	setIfZero(&v.ManagementPath, "management/"+strings.Trim(v.Path, "/"))
	for _, path := range []*string{&v.Mount, &v.Path, &v.ManagementPath} {
		*path = strings.Trim(strings.ReplaceAll(*path, "{name}", name), "/")
	}
	defaults := DefaultVaultFields()
	setIfZero(&v.Fields.Username, defaults.Username)
	setIfZero(&v.Fields.Password, defaults.Password)
	setIfZero(&v.Fields.PrivateKey, defaults.PrivateKey)
	setIfZero(&v.Fields.PublicKey, defaults.PublicKey)
}

func (c *Cluster) checkVault(r *report) {
	vault := c.Vault
	if vault == nil {
		return
	}
	require(r, "vault.address", vault.Address != "", "give a URL such as https://vault.example.org:8200")
	checkURL(r, "vault.address", vault.Address, "https", "http")
	checkVaultPath(r, "vault.mount", vault.Mount)
	// One mistake would show in each path that is made from it.
	if !r.faulty["name"] {
		checkVaultPath(r, "vault.path", vault.Path)
	}
	if !r.faulty["name"] && !r.faulty["vault.path"] {
		checkVaultPath(r, "vault.management_path", vault.ManagementPath)
	}
	if strings.HasPrefix(vault.ManagementPath+"/", vault.Path+"/") || strings.HasPrefix(vault.Path, vault.ManagementPath+"/") {
		r.add("vault.management_path", "must be apart from the consumer's path, and neither may be below the other")
	}
	taken := []string{"by"}
	for _, field := range [][2]string{
		{"username", vault.Fields.Username}, {"password", vault.Fields.Password},
		{"private_key", vault.Fields.PrivateKey}, {"public_key", vault.Fields.PublicKey},
	} {
		if name := field[1]; !vaultField().MatchString(name) || slices.Contains(taken, name) || strings.HasPrefix(name, PendingPrefix) {
			r.add("vault.fields."+field[0], "%+q cannot be used; write letters, digits and _.-, unlike the other fields", shorten(name))
		}
		taken = append(taken, field[1])
	}
}

func checkVaultPath(r *report, field, path string) {
	if !vaultPath().MatchString(path) {
		r.add(field, "%+q cannot be used; write letters, digits and _.@+=- between slashes, and only known {placeholders}", shorten(path))
	}
}
