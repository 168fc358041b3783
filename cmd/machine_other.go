//go:build !linux

package cmd

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// Only Linux machines can be in a cluster. Others get the admin's commands alone.

func addMachineCommands(*cobra.Command)           {}
func inCluster() bool                             { return false }
func machineStatusSource(bool) statusSource       { return nil }
func verifyHere(context.Context, io.Writer) error { return errors.ErrUnsupported }
