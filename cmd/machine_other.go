//go:build !linux

package cmd

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"hpcagent/proto/hpcv1"
)

// Only Linux machines can be in a cluster. Others get the admin's commands alone.

func addMachineCommands(*cobra.Command)                 {}
func inCluster() bool                                   { return false }
func machineStatusSource(bool) statusSource             { return nil }
func verifyHere(context.Context, bool, io.Writer) error { return errors.ErrUnsupported }

func rotateHere(context.Context, hpcv1.CredentialKind) (string, error) {
	return "", errors.ErrUnsupported
}
func auditHere(context.Context) (*hpcv1.ReadAuditResponse, error) { return nil, errors.ErrUnsupported }
