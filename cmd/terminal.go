package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printable keeps text from other machines from steering the terminal.
func printable(text string) string {
	return strings.Map(func(character rune) rune {
		if unicode.IsControl(character) && character != '\n' {
			return ' '
		}
		return character
	}, text)
}

func printTable(out io.Writer, rows [][]string) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.ReplaceAll(printable(cell), "\n", " ")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(buffered, strings.TrimRight(line, " \n"))
	}
	return buffered.Flush()
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// confirm asks before something is changed or destroyed. With nobody to ask, it refuses.
func confirm(command *cobra.Command, what string) error {
	if !isTerminal(command.InOrStdin()) {
		return fmt.Errorf("this would %s; add --yes to go ahead", what)
	}
	fmt.Fprintf(command.ErrOrStderr(), "This will %s. Go ahead? [y/N] ", what)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-command.Context().Done():
	}
	return errors.New("nothing was changed")
}
