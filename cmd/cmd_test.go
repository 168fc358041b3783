package cmd_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"hpcagent/cmd"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hpcagent": func() { os.Exit(cmd.Main()) }})
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir+"/home")
		return nil
	}})
}
