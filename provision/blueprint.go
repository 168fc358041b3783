package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/subosito/gotenv"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/provision/autoscale"
	"hpcagent/provision/local"
	"hpcagent/provision/terraform"
)

const (
	blueprintVersion = 1
	elasticFolder    = "elastic"
)

// blueprint is what making an elastic node takes, beyond what the head knows by itself. The head stores it.
type blueprint struct {
	Version  int               `json:"version"`
	ID       string            `json:"id"`
	Binaries map[string]string `json:"binaries"`
	Head     netip.Addr        `json:"head"`
	// FurtherHeads are the addresses of any others.
	FurtherHeads []netip.Addr `json:"further_heads,omitempty"`
	// Folder is where a local cluster's relative paths start.
	Folder  string           `json:"folder,omitempty"`
	Program string           `json:"program,omitempty"`
	Base    json.RawMessage  `json:"base,omitempty"`
	Module  terraform.Module `json:"module,omitempty"`
}

func (c *Cluster) blueprint(module terraform.Module) blueprint {
	s := &c.state
	made := blueprint{Version: blueprintVersion, ID: s.ID, Binaries: s.Binaries, Program: s.Program, Base: s.Base, Module: module}
	if len(s.Machines) > 0 {
		made.Head, made.FurtherHeads = s.Machines[0].Address, c.furtherAddresses()
	}
	if !c.File.OnCloud() {
		made.Folder = s.Folder
	}
	return made
}

// platform needs nothing of the workspace but room, unless the cluster is local.
func (w Workspace) platform(ctx context.Context, given *hpcv1.GetBlueprintResponse, onHead bool, note func(string)) (*autoscale.Platform, error) {
	file, err := spec.Parse("the head's cluster file", given.GetFile())
	if err != nil {
		return nil, err
	}
	var plan blueprint
	if json.Unmarshal(given.GetBlueprint(), &plan) != nil || plan.Version != blueprintVersion {
		return nil, errors.New("the head has no plan for elastic nodes that this hpcagent can read; run 'hpcagent up'")
	}
	c := &Cluster{Name: file.Name, File: file, workspace: w}
	c.state.ID, c.state.Binaries, c.state.Folder, c.state.Pin = plan.ID, plan.Binaries, plan.Folder, given.GetPin()
	c.state.Machines = []Machine{{Name: spec.HeadName, Address: plan.Head}}
	for at, address := range plan.FurtherHeads {
		c.state.Machines = append(c.state.Machines, Machine{Name: spec.AllHeadNames()[min(at+1, len(spec.AllHeadNames())-1)], Address: address})
	}
	var env []string
	if onHead {
		if env, err = headEnvironment(file, given); err != nil {
			return nil, err
		}
	}
	cloud, err := c.elastic(ctx, plan, env, note)
	userData := func(name string, secret []byte) (string, error) {
		return c.nodeScript(name, secret, given.GetManagementKeys())
	}
	return &autoscale.Platform{Cloud: cloud, File: file, UserData: userData}, err
}

func (c *Cluster) elastic(ctx context.Context, plan blueprint, env []string, note func(string)) (autoscale.Cloud, error) {
	if !c.File.OnCloud() {
		return local.Elastic{Cluster: c.vms()}, nil
	}
	program, err := terraform.Finder{Chosen: c.workspace.Terraform, Earlier: plan.Program, Cache: c.workspace.Cache}.Find(ctx, note)
	return &terraform.Elastic{
		Folder: c.path(elasticFolder), Program: program, Env: env, Module: plan.Module, Name: c.cloudName(), Base: plan.Base, File: c.File,
	}, err
}

// headEnvironment is read for each call, so that a new credential needs no restart.
func headEnvironment(file *spec.Cluster, given *hpcv1.GetBlueprintResponse) (env []string, err error) {
	variables := given.GetEnvironment()
	if trouble := given.GetVaultTrouble(); trouble != "" {
		return nil, errors.New(trouble)
	} else if file.Autoscaler.Credentials == spec.CredentialsInFile {
		content, err := os.ReadFile(hpcv1.AutoscalerEnvironment)
		if err = errors.Join(err, json.Unmarshal(content, &variables)); err != nil {
			return nil, fmt.Errorf("read the cloud's credentials, which 'up' brings from %s: %w", environmentVariable, err)
		}
	}
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env, nil
}

const environmentVariable = "HPCAGENT_AUTOSCALER_ENV"

// autoscalerEnvironment is nil if the head needs none, or is to keep its own. The admin's own credentials are never taken unasked.
func (c *Cluster) autoscalerEnvironment() ([]byte, error) {
	needs := func(file *spec.Cluster) bool {
		return file != nil && file.ScalesFromHead() && file.Autoscaler.Credentials == spec.CredentialsInFile
	}
	if !needs(c.File) {
		return nil, nil
	}
	switch path := c.workspace.AutoscalerEnvironment; {
	case path == "" && c.state.hasData() && c.intent.restore == nil && needs(c.accepted()):
		return nil, nil
	case path == "":
		return nil, fmt.Errorf("to scale, the head needs a credential of its own for the cloud: put its NAME=VALUE lines in a file, and name that in %s; "+
			"or set autoscaler.on_head to false", environmentVariable)
	}
	content, err := os.ReadFile(c.workspace.AutoscalerEnvironment)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", environmentVariable, err)
	}
	// The parser's error would quote a line, which may hold the secret.
	variables, err := gotenv.StrictParse(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s must hold only NAME=VALUE lines and comments, with no commands", c.workspace.AutoscalerEnvironment)
	}
	return json.Marshal(variables)
}
