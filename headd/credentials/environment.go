package credentials

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hpcagent/proto/hpcv1"
)

// Prefixes of the variables that hold a login: for whoever runs the command, and for the head to keep.
const (
	OwnLogin  = "VAULT_"
	HeadLogin = "HPCAGENT_HEAD_VAULT_"
)

// ErrNoLogin means that the environment holds none.
var ErrNoLogin = errors.New("there is no login for Vault")

// MissingLogin is ErrNoLogin with the variables to set.
func MissingLogin(prefix string) error {
	return fmt.Errorf("%w: set %sTOKEN, or %[2]sROLE_ID and %[2]sSECRET_ID", ErrNoLogin, prefix)
}

// LoginFrom reads a login from variables. Each secret may also be in a file, named by the variable with _FILE added.
func LoginFrom(getenv func(string) string, prefix string) (*hpcv1.VaultLogin, error) {
	var failures error
	read := func(variable string) []byte {
		path := getenv(variable)
		if path == "" {
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", variable, err))
		}
		return content
	}
	secret := func(name string) string {
		if value := strings.TrimSpace(getenv(prefix + name)); value != "" {
			return value
		}
		return strings.TrimSpace(string(read(prefix + name + "_FILE")))
	}
	login := &hpcv1.VaultLogin{
		RoleId: secret("ROLE_ID"), SecretId: secret("SECRET_ID"),
		ApproleMount: getenv("VAULT_APPROLE_MOUNT"), Namespace: getenv("VAULT_NAMESPACE"), Ca: read("VAULT_CACERT"),
	}
	if login.GetRoleId() == "" {
		login.Token = secret("TOKEN")
	}
	if login.GetRoleId()+login.GetToken() == "" && prefix == OwnLogin {
		// Where 'vault login' leaves it.
		token, _ := os.ReadFile(filepath.Join(getenv("HOME"), ".vault-token"))
		login.Token = strings.TrimSpace(string(token))
	}
	if login.GetRoleId()+login.GetToken() == "" && failures == nil {
		return nil, MissingLogin(prefix)
	}
	return login, failures
}
