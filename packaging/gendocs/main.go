// Command gendocs writes the man pages and shell completions into a folder laid out like /usr/share.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"hpcagent/cmd"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gendocs FOLDER")
	}
	root := cmd.Root()
	root.InitDefaultCompletionCmd()
	files := map[string]func(io.Writer) error{
		"bash-completion/completions/hpcagent":    func(out io.Writer) error { return root.GenBashCompletionV2(out, true) },
		"zsh/site-functions/_hpcagent":            root.GenZshCompletion,
		"fish/vendor_completions.d/hpcagent.fish": func(out io.Writer) error { return root.GenFishCompletion(out, true) },
	}
	addManPages(files, root)
	for name, render := range files {
		var content bytes.Buffer
		path := filepath.Join(os.Args[1], name)
		if err := errors.Join(render(&content), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content.Bytes(), 0o644)); err != nil {
			log.Fatal(err)
		}
	}
}

func addManPages(files map[string]func(io.Writer) error, command *cobra.Command) {
	files["man/man1/"+strings.ReplaceAll(command.CommandPath(), " ", "-")+".1.gz"] = func(out io.Writer) error {
		compressed := gzip.NewWriter(out)
		return errors.Join(doc.GenMan(command, &doc.GenManHeader{Source: "hpcagent", Manual: "hpcagent manual"}, compressed), compressed.Close())
	}
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			addManPages(files, child)
		}
	}
}
