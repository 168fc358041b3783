//go:build e2e && clouds

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/e2e/lab"
)

// openStack is a real one on loopback, whose servers are only records. Its admin account may read their user-data.
type openStack struct {
	token     string
	endpoints map[string]string
}

func logInToOpenStack(t *testing.T) openStack {
	t.Helper()
	links, err := net.Interfaces()
	require.NoError(t, err)
	require.True(t, len(links) == 1 && strings.HasPrefix(os.Getenv("OS_AUTH_URL"), "http://127.0.0.1"),
		"this needs an OpenStack on loopback, in a network namespace with nothing else; see docs/development.md")
	body := fmt.Sprintf(`{"auth": {"scope": {"project": {"name": "admin", "domain": {"id": "default"}}}, "identity": {"methods": ["password"],
		"password": {"user": {"name": "admin", "password": %q, "domain": {"id": "default"}}}}}}`, os.Getenv("OPENSTACK_ADMIN_PASSWORD"))
	var answer struct {
		Token struct {
			Catalog []struct {
				Type      string
				Endpoints []struct{ URL string }
			}
		}
	}
	header, err := openStack{}.call(t.Context(), http.MethodPost, os.Getenv("OS_AUTH_URL")+"/auth/tokens", body, &answer)
	require.NoError(t, err)
	cloud := openStack{header.Get("X-Subject-Token"), map[string]string{}}
	for _, service := range answer.Token.Catalog {
		cloud.endpoints[service.Type] = service.Endpoints[0].URL
	}
	return cloud
}

func (o openStack) call(ctx context.Context, method, url, body string, answer any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"X-Auth-Token": {o.token}, "Content-Type": {"application/json"}, "X-Openstack-Nova-Api-Version": {"2.3"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %s %s", method, url, response.Status, content)
	} else if answer == nil {
		return response.Header, nil
	}
	return response.Header, json.Unmarshal(content, answer)
}

type server struct {
	ID, Name  string
	UserData  string `json:"OS-EXT-SRV-ATTR:user_data"`
	Addresses map[string][]struct{ Addr string }
}

func (o openStack) servers(ctx context.Context) ([]server, error) {
	var answer struct{ Servers []server }
	_, err := o.call(ctx, http.MethodGet, o.endpoints["compute"]+"/servers/detail?all_tenants=1", "", &answer)
	return answer.Servers, err
}

// leftovers names what the cloud holds of a cluster.
func (o openStack) leftovers(t *testing.T, prefix string) (found []string) {
	t.Helper()
	for kind, url := range map[string]string{
		"servers": o.endpoints["compute"] + "/servers", "volumes": o.endpoints["volumev3"] + "/volumes",
		"ports": o.endpoints["network"] + "/v2.0/ports", "networks": o.endpoints["network"] + "/v2.0/networks",
		"routers": o.endpoints["network"] + "/v2.0/routers", "floatingips": o.endpoints["network"] + "/v2.0/floatingips",
		"security_groups": o.endpoints["network"] + "/v2.0/security-groups",
	} {
		if kind == "servers" || kind == "volumes" {
			url += "?all_tenants=1"
		}
		var answer map[string][]struct{ Name, Description string }
		_, err := o.call(t.Context(), http.MethodGet, url, "", &answer)
		require.NoError(t, err)
		for _, each := range answer[kind] {
			if strings.HasPrefix(each.Name, prefix) || strings.HasPrefix(each.Description, prefix) {
				found = append(found, kind)
			}
		}
	}
	return found
}

// playHypervisor gives each server a container that runs its user-data, and leads every floating IP to the head.
func (o openStack) playHypervisor(t *testing.T, hosts *lab.Lab, machines *lab.Cloud) {
	t.Helper()
	_, err := lab.Output(exec.CommandContext(t.Context(), "ip", "address", "replace", "203.0.113.1/24", "dev", "lo"))
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp4", ":22")
	require.NoError(t, err)
	go func() {
		for outside, err := listener.Accept(); err == nil; outside, err = listener.Accept() {
			go relay(t.Context(), hosts, outside)
		}
	}()
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended; assert.NoError(t, listener.Close()) })
	go func() {
		defer close(ended)
		for running := map[string]string{}; t.Context().Err() == nil; time.Sleep(2 * time.Second) {
			if servers, err := o.servers(t.Context()); err == nil {
				if err := follow(t.Context(), servers, running, machines); t.Context().Err() == nil {
					assert.NoError(t, err)
				}
			}
		}
	}()
}

func follow(ctx context.Context, servers []server, running map[string]string, machines *lab.Cloud) error {
	listed := map[string]bool{}
	for _, server := range servers {
		listed[server.ID] = true
	}
	for id, address := range running {
		if !listed[id] {
			delete(running, id)
			if err := machines.Delete(ctx, address); err != nil {
				return err
			}
		}
	}
	for _, server := range servers {
		for _, addresses := range server.Addresses {
			if address := addresses[0].Addr; running[server.ID] == "" && netip.MustParsePrefix(lab.Network).Contains(netip.MustParseAddr(address)) {
				running[server.ID] = address
				script, _ := base64.StdEncoding.DecodeString(server.UserData)
				// A container takes no disk, and with /home mounted none is looked for.
				if err := machines.Create(ctx, address, "mount --bind /home /home\n"+string(script)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func relay(ctx context.Context, hosts *lab.Lab, outside net.Conn) {
	defer outside.Close()
	inside, err := hosts.Dial(ctx, "tcp", headAddress+":22")
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(inside, outside); _ = inside.Close() }()
	_, _ = io.Copy(outside, inside)
}
