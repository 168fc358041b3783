// Command hpcagent turns blank machines into a Slurm and MPI cluster.
package main

import (
	"os"

	"hpcagent/cmd"
)

func main() { os.Exit(cmd.Main()) }
