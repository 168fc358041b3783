package provision

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

//go:embed handover.sh
var handoverScript string

// handOver gives the head the cluster file and the machines in one repeatable call. To a new head it also brings the binary,
// a host key in place of the throwaway one and, if all machines are new, the enrolment key. Of those this machine then keeps nothing.
func (c *Cluster) handOver(ctx context.Context, head *headConnection, change *change) error {
	files, err := c.handoverFiles(ctx, head, change)
	if err != nil {
		return err
	}
	archive, err := pack(files)
	if err != nil {
		return err
	}
	var output bytes.Buffer
	if err := head.sudo(ctx, archive, &output, "sh", "-c", handoverScript); err != nil {
		return fmt.Errorf("head: init: %w", err)
	}
	var response hpcv1.ConfigureResponse
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(output.Bytes(), &response) != nil {
		return fmt.Errorf("head: init printed %q and not its answer", &output)
	}
	s := &c.state
	wasNew := s.Machines[0].isNew()
	if wasNew {
		s.HostKey = s.nextHostKey().Public()
	}
	s.File, s.Wanted, s.Leaving, s.Revision, s.Pin = s.latestFile(), nil, nil, response.GetRevision(), response.GetPin()
	if s.HeadAllows = c.File.Network.AllowedIPs; !c.File.Scales() {
		s.Base = nil
	}
	for i := range s.Machines {
		machine := &s.Machines[i]
		if machine.isNew() {
			machine.Image, machine.HostKey = c.File.PoolOf(machine.Name).Edition(), ""
		}
		machine.TokenHash, machine.Known, machine.Secret = machine.tokenHash(), machine.Made, nil
	}
	if s.Catalog {
		// Terraform may make a machine anew with no word to us beforehand.
		s.mintSecrets()
	}
	if wasNew {
		head.server = c.sshServer()
	}
	return errors.Join(c.save(ctx), os.RemoveAll(c.path(binariesFolder)), c.writeSSHConfig(spec.HeadName))
}

func (m Machine) tokenHash() []byte {
	if m.isNew() {
		return trust.HashSecret(m.Secret)
	}
	return m.TokenHash
}

func (c *Cluster) handoverFiles(ctx context.Context, head *headConnection, change *change) (files map[string][]byte, err error) {
	seed := &hpcv1.Seed{BaseRevision: c.state.Revision, DataDisk: c.state.DataDevice, SpotNotice: change.spotNotice, PlatformStorage: change.storage}
	for _, node := range c.state.Machines[1:] {
		seed.Slots = append(seed.Slots, &hpcv1.Slot{Host: &hpcv1.Host{Name: node.Name, Address: node.Address.String()}, TokenHash: node.tokenHash()})
	}
	for name, address := range c.state.Elastic {
		seed.Slots = append(seed.Slots, &hpcv1.Slot{Host: &hpcv1.Host{Name: name, Address: address.String()}})
	}
	if seed.HeadToken, err = c.headToken(ctx); err != nil {
		return nil, err
	}
	if !c.state.formed() {
		seed.EnrolmentKey, seed.ManagementKey = c.state.enrolmentKey(), change.managementKey.Public()
	}
	files = map[string][]byte{"cluster.yaml": c.state.latestFile()}
	if c.state.Machines[0].isNew() {
		key := c.state.nextHostKey()
		files["host_key"], files["host_key.pub"] = []byte(key.Private), []byte(key.Public()+"\n")
	}
	if err := c.addBinaries(files); err != nil {
		return nil, err
	}
	if c.File.Scales() {
		if seed.Blueprint, err = json.Marshal(c.blueprint(change.module)); err != nil {
			return nil, err
		}
	}
	if change.environment != nil {
		files["autoscaler"] = change.environment
	}
	if firewall := c.firewall(c.File.Network.AllowedIPs); firewall != nil {
		script, err := firewall.Script()
		if err != nil {
			return nil, err
		}
		files["firewall"] = []byte(script)
	}
	if c.intent.restore != nil {
		if files["backup"], err = c.intent.restore.Plain(); err != nil {
			return nil, err
		}
	}
	files["request"], err = proto.Marshal(&hpcv1.ConfigureRequest{
		Seed: seed, Actor: head.actor, VaultLogin: change.headLogin, Passwords: c.workspace.Passwords, Vacated: true,
	})
	return files, err
}

func pack(files map[string][]byte) (*bytes.Buffer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for name, content := range files {
		// Writing to memory fails only for a wrong size, which Close reports.
		_ = writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644})
		_, _ = writer.Write(content)
	}
	return &archive, writer.Close()
}
