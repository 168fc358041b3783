package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Cloud stands in for a cloud's API. Its machines are real: VMs run their user-data through cloud-init, and containers directly.
// A head that is a VM gets a data disk. One that is a container keeps its root disk, as if it booted from that one.
type Cloud struct {
	// URL serves PUT and DELETE of /machines/ADDRESS, DELETE of /data, and GET of /machines. A PUT may have a tag and a key in its query.
	URL string
	// FailDeletes is how many of the next deletes get an error.
	FailDeletes int
	// Admit, if set, sees each PUT with a tag. It may refuse it, or give commands that go before its user-data.
	Admit func(tag, key string) (prelude string, err error)
	// Terraform, if set, is installed on the heads, which cannot download one.
	Terraform string

	lab   *Lab
	kind  Kind
	image *Image

	mutex    sync.Mutex
	machines map[string]*Host
	tags     map[string]string
	history  []string
	userData strings.Builder
}

const headAddress = "192.168.100.50"

// StorageAddress is that of the one other machine that gets a data disk.
const StorageAddress = "192.168.100.70"

// Cloud serves the API on the bridge until ctx ends.
func (l *Lab) Cloud(ctx context.Context, kind Kind, image *Image) (*Cloud, error) {
	listener, err := l.Listen(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cloud{URL: "http://" + listener.Addr().String(), lab: l, kind: kind, image: image, machines: map[string]*Host{}, tags: map[string]string{}}
	mux := http.NewServeMux()
	handle := func(pattern string, do func(address, body string, query url.Values) error) {
		mux.HandleFunc(pattern, func(response http.ResponseWriter, request *http.Request) {
			body, err := io.ReadAll(request.Body)
			if err = errors.Join(err, do(request.PathValue("address"), string(body), request.URL.Query())); err != nil {
				http.Error(response, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("PUT /machines/{address}", func(address, body string, query url.Values) error {
		if tag := query.Get("tag"); tag != "" && c.Admit != nil {
			prelude, err := c.Admit(tag, query.Get("key"))
			if err != nil {
				return err
			}
			body = strings.Replace(body, "\n", "\n"+prelude+"\n", 1)
		}
		return c.CreateTagged(ctx, address, query.Get("tag"), body)
	})
	mux.HandleFunc("GET /machines", c.list)
	handle("DELETE /machines/{address}", func(address, _ string, _ url.Values) error { return c.Delete(ctx, address) })
	handle("DELETE /data", func(string, string, url.Values) error { c.note("delete data"); return c.erase("host50.*", "data-*") })
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return c, image.build(ctx)
}

func (c *Cloud) note(event string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.history = append(c.history, event)
}

// Events returns, sorted, what has been made and deleted since the last call.
func (c *Cloud) Events() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	events := slices.Sorted(slices.Values(c.history))
	c.history = nil
	return events
}

// UserData returns all that any machine was ever given.
func (c *Cloud) UserData() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.userData.String()
}

// Machine returns the one with that address, or nil.
func (c *Cloud) Machine(address string) *Host {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.machines[address]
}

// Tagged returns the addresses of the machines whose tag holds text, in order.
func (c *Cloud) Tagged(text string) (addresses []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, address := range slices.Sorted(maps.Keys(c.machines)) {
		if strings.Contains(c.tags[address], text) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// list answers in the form of a Terraform state.
func (c *Cloud) list(response http.ResponseWriter, _ *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	machines := []map[string]any{}
	for address, host := range c.machines {
		machines = append(machines, map[string]any{"address": address, "tag": c.tags[address], "stopped": host.stopped.Load()})
	}
	listed, _ := json.Marshal(machines)
	fmt.Fprintf(response, `{"version": 4, "outputs": {"machines": {"value": %s, "type": ["list", ["object", {"address": "string", "tag": "string", "stopped": "bool"}]]}}}`, listed)
}

// Create returns once the machine has booted.
func (c *Cloud) Create(ctx context.Context, address, userData string) error {
	return c.CreateTagged(ctx, address, "", userData)
}

// CreateTagged makes one that is listed with that tag.
func (c *Cloud) CreateTagged(ctx context.Context, address, tag, userData string) error {
	if c.Machine(address) != nil {
		return fmt.Errorf("%s is in use", address)
	}
	c.note("create " + address)
	host := &Host{Address: address, userData: userData}
	if address == headAddress || address == StorageAddress {
		host.dataDisk = filepath.Join(c.lab.folder, "data-"+address)
		disk, err := os.OpenFile(host.dataDisk, os.O_CREATE|os.O_WRONLY, 0o600)
		if err = errors.Join(err, disk.Truncate(2<<30), disk.Close()); err != nil {
			return err
		}
	}
	if _, err := c.lab.add(ctx, c.kind, c.image, host); err != nil {
		return err
	}
	c.mutex.Lock()
	c.machines[address], c.tags[address] = host, tag
	c.userData.WriteString(userData)
	c.mutex.Unlock()
	if err := host.PowerOn(ctx); err != nil {
		return err
	}
	if strings.HasPrefix(address, "192.168.100.5") && c.Terraform != "" {
		if err := host.Push(ctx, c.Terraform, "/usr/local/bin/terraform"); err != nil {
			return err
		}
	}
	if _, isContainer := host.machine.(*container); !isContainer {
		return nil
	}
	// The way back to an admin who is outside the cluster's network.
	_, err := host.Feed(ctx, strings.NewReader(userData), "ip route add default via "+BridgeAddress+"; cat >/run/user-data; sh /run/user-data")
	return err
}

// Delete does nothing for a machine that is gone.
func (c *Cloud) Delete(ctx context.Context, address string) error {
	c.mutex.Lock()
	host, fail := c.machines[address], c.FailDeletes > 0
	if c.FailDeletes = max(0, c.FailDeletes-1); !fail {
		delete(c.machines, address)
	}
	c.mutex.Unlock()
	if fail {
		return errors.New("internal server error")
	} else if host == nil {
		return nil
	}
	c.note("delete " + address)
	c.lab.mutex.Lock()
	c.lab.Hosts = slices.DeleteFunc(c.lab.Hosts, func(other *Host) bool { return other == host })
	c.lab.mutex.Unlock()
	host.PowerOff()
	err := errors.Join(ip(ctx, c.lab.namespace, "link delete "+host.Name), host.machine.remove())
	if _, isContainer := host.machine.(*container); isContainer && address == headAddress {
		return err
	}
	return errors.Join(err, c.erase(host.Name+".*"))
}

func (c *Cloud) erase(patterns ...string) (err error) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(c.lab.folder, pattern))
		for _, path := range paths {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
