// Package packaging holds the systemd units, which packages install and the binary also carries.
package packaging

import (
	"embed"
	"io/fs"
)

//go:embed units
var files embed.FS

// Units returns the unit files, by name.
func Units() fs.FS {
	units, _ := fs.Sub(files, "units") // fails only for an invalid name
	return units
}
