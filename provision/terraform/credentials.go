package terraform

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"hpcagent/proto/spec"
)

// CheckCredentials names a cloud's missing credentials. Whether they are right, only the plan can tell.
func CheckCredentials(provider spec.ProviderType) error {
	isSet := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return os.Getenv(name) == "" })
	}
	switch provider {
	case spec.ProviderOpenStack:
		if !isSet("OS_AUTH_URL") && !isSet("OS_CLOUD") {
			return errors.New("there are no credentials for OpenStack: source the project's openrc file, or set OS_CLOUD")
		}
	case spec.ProviderOVH:
		home, _ := os.UserHomeDir()
		inFile := slices.ContainsFunc([]string{filepath.Join(home, ".ovh.conf"), "/etc/ovh.conf"}, func(path string) bool {
			_, err := os.Stat(path)
			return err == nil
		})
		hasKeys := isSet("OVH_APPLICATION_KEY", "OVH_APPLICATION_SECRET", "OVH_CONSUMER_KEY") ||
			isSet("OVH_CLIENT_ID", "OVH_CLIENT_SECRET") || isSet("OVH_ACCESS_TOKEN")
		if !inFile && (!hasKeys || !isSet("OVH_ENDPOINT")) {
			return errors.New("there are no credentials for OVHcloud: set OVH_ENDPOINT (such as ovh-eu), and OVH_APPLICATION_KEY, " +
				"OVH_APPLICATION_SECRET and OVH_CONSUMER_KEY, or OVH_CLIENT_ID and OVH_CLIENT_SECRET")
		}
	}
	return nil
}
