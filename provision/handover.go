package provision

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/provision/local"
)

//go:embed handover.sh
var handoverScript string

// handOver gives the head the cluster file in one repeatable call. The first time, it also replaces the
// throwaway host key and brings the binary and the enrolment key, of which this machine then keeps nothing.
func (c *Cluster) handOver(ctx context.Context, head *headConnection, source Source) error {
	archive, err := c.handoverArchive(source)
	if err != nil {
		return err
	}
	var output bytes.Buffer
	if err := head.sudo(ctx, archive, &output, "sh", "-c", handoverScript); err != nil {
		return fmt.Errorf("head: init: %w", err)
	}
	if c.state.Revision, err = strconv.ParseUint(strings.TrimSpace(output.String()), 10, 64); err != nil {
		return fmt.Errorf("head: init printed %q and not a revision", &output)
	}
	c.File, c.state.File, c.state.Handover = source.File, source.Text, nil
	if err := c.save(); err != nil {
		return err
	}
	return os.RemoveAll(c.path(binaryFile))
}

func (c *Cluster) handoverArchive(source Source) (*bytes.Buffer, error) {
	admin, err := c.adminKey()
	if err != nil {
		return nil, err
	}
	seed := &hpcv1.Seed{BaseRevision: c.state.Revision, LoginKey: keyLine(admin.PublicKey()), HomeDisk: local.HomeDevice}
	if source.File.Storage.Home.Source == spec.HomeExternal {
		seed.HomeDisk = ""
	}
	for _, node := range c.state.Machines[1:] {
		seed.Slots = append(seed.Slots, &hpcv1.Slot{Host: &hpcv1.Host{Name: node.Name, Address: node.Address.String()}, TokenHash: node.TokenHash})
	}
	files := map[string][]byte{"cluster.yaml": source.Text}
	if secrets := c.state.Handover; secrets != nil {
		seed.EnrolmentKey = secrets.EnrolmentKey
		files["host_key"], files["host_key.pub"] = []byte(secrets.HostKey), []byte(c.state.HostKey+"\n")
		if files["hpcagent"], err = os.ReadFile(c.path(binaryFile)); err != nil {
			return nil, err
		}
	}
	if files["seed"], err = proto.Marshal(seed); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for name, content := range files {
		// Writing to memory fails only for a wrong size, which Close reports.
		_ = writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644})
		_, _ = writer.Write(content)
	}
	return &archive, writer.Close()
}
