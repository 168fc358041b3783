// Package catalog turns the inputs of a catalog module into a cluster file.
package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"hpcagent/proto/spec"
	"hpcagent/provision"
)

const (
	orderVersion = 1
	// Terraform hands all machines' ids over in one variable, and Vault keeps all machines in one entry.
	maxNodes = 1000
)

// Order is a catalog module's inputs. It is kept in Terraform's state, so it holds no secret.
type Order struct {
	Version      int    `json:"version"`
	DeploymentID string `json:"deployment_id"`
	CloudAccount string `json:"cloud_account"`
	RequesterID  string `json:"requester_unique_id"`
	// Optional holds the inputs for which the runner's environment can stand in.
	Optional map[string]string `json:"optional"`
	// File is the part of the cluster file that the module fills in itself.
	File map[string]any `json:"file"`
}

// variables names what stands in for each optional input.
var variables = map[string]string{
	"allowed_ips":             "HPCAGENT_ALLOWED_IPS",
	"vault_address":           "VAULT_ADDR",
	"vault_namespace":         "VAULT_NAMESPACE",
	"vault_mount":             "HPCAGENT_VAULT_MOUNT",
	"vault_path":              "HPCAGENT_VAULT_PATH",
	"vault_management_path":   "HPCAGENT_VAULT_MANAGEMENT_PATH",
	"vault_username_field":    "HPCAGENT_VAULT_USERNAME_FIELD",
	"vault_password_field":    "HPCAGENT_VAULT_PASSWORD_FIELD",
	"vault_private_key_field": "HPCAGENT_VAULT_PRIVATE_KEY_FIELD",
	"vault_public_key_field":  "HPCAGENT_VAULT_PUBLIC_KEY_FIELD",
	"vault_on_head":           "HPCAGENT_VAULT_ON_HEAD",
}

// loginInputs are given in place of these variables. They are about one runner, so the environment's values are not kept.
var loginInputs = map[string]string{
	"VAULT_TOKEN_FILE": "vault_token_file", "VAULT_ROLE_ID": "vault_role_id", "VAULT_SECRET_ID_FILE": "vault_secret_id_file",
	"VAULT_CACERT": "vault_ca_file",
}

// inputNames says where a field of the cluster file came from.
var inputNames = strings.NewReplacer(
	"pools[0].count", "compute_node_count", "pools[0].flavor", "compute_flavor", "pools[0].cpus", "compute_cpus",
	"pools[0].disk_gb", "compute_disk_gb", "head.flavor", "head_flavor", "head.disk_gb", "head_disk_gb", "storage.data_gb", "data_gb",
	"network.cidr", "cluster_cidr", "provider.project", "project_id", "users[0].name", "username",
	"vault.fields.username", "vault_username_field", "vault.fields.password", "vault_password_field",
	"vault.fields.private_key", "vault_private_key_field", "vault.fields.public_key", "vault_public_key_field",
	"network.", "", "provider.", "", "vault.", "vault_",
)

// InInputs words a message about the cluster file as one about the module's inputs.
func InInputs(message string) string { return inputNames.Replace(message) }

// ParseOrder reads an order, and fills in from the environment what it leaves out.
func ParseOrder(text string, getenv func(string) string) (*Order, error) {
	order := &Order{Optional: map[string]string{}}
	if err := json.Unmarshal([]byte(text), order); err != nil || order.Version != orderVersion {
		return nil, errors.New("the module and the hpcagent on this runner are of different versions; use the same for both")
	}
	for input, variable := range variables {
		order.Optional[input] = strings.TrimSpace(cmp.Or(order.Optional[input], getenv(variable)))
	}
	return order, nil
}

// Missing names each setting that has no default and was given neither way.
func (o *Order) Missing() (missing error) {
	for _, input := range []string{"allowed_ips", "vault_address", "vault_mount", "vault_path"} {
		if o.Optional[input] == "" {
			missing = errors.Join(missing, fmt.Errorf("set the input %s, or %s in the runner's environment", input, variables[input]))
		}
	}
	return missing
}

// Environment is getenv with the inputs for the login to Vault laid over it.
func (o *Order) Environment(getenv func(string) string) func(string) string {
	hidden := map[string]bool{
		"VAULT_TOKEN": o.Optional["vault_token_file"] != "", "VAULT_ROLE_ID": o.Optional["vault_token_file"] != "",
		"VAULT_SECRET_ID": o.Optional["vault_secret_id_file"] != "",
	}
	return func(variable string) string {
		if hidden[variable] {
			return ""
		}
		return cmp.Or(o.Optional[loginInputs[variable]], getenv(variable))
	}
}

// ID is the same on every runner.
func (o *Order) ID() string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", o.DeploymentID, o.CloudAccount, o.RequesterID))
	return fmt.Sprintf("%x", hash[:6])
}

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
	listGap    = regexp.MustCompile(`[\s,]+`)
)

func (o *Order) name() string {
	name := "hpc-" + notInLabel.ReplaceAllString(strings.ToLower(o.DeploymentID), "-")
	return strings.TrimRight(name[:min(len(name), 24)], "-")
}

// Source is the cluster file. The same order always gives the same text.
func (o *Order) Source() (provision.Source, error) {
	var placeholders []string
	for _, id := range [][2]string{{"deployment_id", o.DeploymentID}, {"cloud_account", o.CloudAccount}, {"requester_unique_id", o.RequesterID}} {
		if id[1] == "" || strings.ContainsAny(id[1], "/{}") {
			return provision.Source{}, fmt.Errorf("%s: %q cannot be one part of a path in Vault", id[0], id[1])
		}
		placeholders = append(placeholders, "{"+id[0]+"}", id[1])
	}
	path, given := strings.NewReplacer(placeholders...), o.Optional
	file := maps.Clone(o.File)
	network, _ := file["network"].(map[string]any)
	network = maps.Collect(maps.All(network))
	network["allowed_ips"] = listGap.Split(strings.Trim(given["allowed_ips"], ", "), -1)
	file["version"], file["name"], file["network"] = spec.Version, o.name(), network
	file["vault"] = map[string]any{
		"address": given["vault_address"], "namespace": given["vault_namespace"], "mount": given["vault_mount"], "on_head": given["vault_on_head"],
		"path": path.Replace(given["vault_path"]), "management_path": path.Replace(given["vault_management_path"]),
		"fields": map[string]any{
			"username": given["vault_username_field"], "password": given["vault_password_field"],
			"private_key": given["vault_private_key_field"], "public_key": given["vault_public_key_field"],
		},
	}
	// JSON is YAML.
	text, err := json.MarshalIndent(withoutUnset(file), "", "  ")
	if err != nil {
		return provision.Source{}, err
	}
	source, err := provision.NewSource("inputs", text)
	if mistakes, ok := errors.AsType[*spec.FileError](err); ok {
		err = nil
		for _, problem := range mistakes.Problems {
			err = errors.Join(err, errors.New(InInputs(problem.Field)+": "+strings.ReplaceAll(problem.Message, "network.cidr", "cluster_cidr")))
		}
	} else if err == nil && *source.File.Pools[0].Count > maxNodes {
		err = fmt.Errorf("compute_node_count: the limit is %d", maxNodes)
	}
	return source, err
}

// withoutUnset drops what Terraform passes for an input that was not given, so that the file's default counts.
func withoutUnset(value any) any {
	switch typed := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, inner := range typed {
			if inner = withoutUnset(inner); inner != nil {
				kept[key] = inner
			}
		}
		return kept
	case []any:
		var kept []any
		for _, inner := range typed {
			kept = append(kept, withoutUnset(inner))
		}
		if kept == nil {
			return nil
		}
		return kept
	case string:
		if typed == "" {
			return nil
		}
	}
	return value
}
