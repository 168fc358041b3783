package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// runState is QEMU's word for what the VM is doing, or "" if it does not answer.
func (v vm) runState(ctx context.Context) string {
	var reply struct {
		Status string `json:"status"`
	}
	_ = v.monitor(ctx, "query-status", &reply)
	return reply.Status
}

// monitor runs one QMP command. Its result, unless that is nil, receives the answer.
func (v vm) monitor(ctx context.Context, command string, result any) error {
	return v.execute(ctx, map[string]any{"execute": command}, result)
}

var errMonitorRefuses = errors.New("QEMU refuses")

func (v vm) execute(ctx context.Context, request map[string]any, result any) error {
	connection, err := dialLongPath(ctx, v.path(monitorSuffix))
	if err != nil {
		return err
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	requests, replies := json.NewEncoder(connection), json.NewDecoder(connection)
	var reply struct {
		Return json.RawMessage       `json:"return"`
		Error  struct{ Desc string } `json:"error"`
	}
	for _, each := range []map[string]any{{"execute": "qmp_capabilities"}, request} {
		err = errors.Join(err, requests.Encode(each))
		// The greeting and events come in between.
		for reply.Return = nil; err == nil && reply.Return == nil; {
			if err = replies.Decode(&reply); reply.Error.Desc != "" {
				err = fmt.Errorf("%w: %s", errMonitorRefuses, reply.Error.Desc)
			}
		}
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(reply.Return, result)
}

// dialLongPath goes through a short link, as a socket's address holds only about 100 bytes.
func dialLongPath(ctx context.Context, path string) (net.Conn, error) {
	folder, err := os.MkdirTemp("/tmp", "hpcagent-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	link := filepath.Join(folder, "socket")
	if err := os.Symlink(path, link); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", link)
}
