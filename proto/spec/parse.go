package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// MaxFileSize is the size of the largest cluster file, in bytes.
const MaxFileSize = 8 << 20

// Parse reads, completes and checks a cluster file. Its error is a *FileError that calls the file name.
func Parse(name string, data []byte) (*Cluster, error) {
	report := newReport()
	root := readDocument(data, report)
	if root == nil {
		return nil, report.err(name)
	}
	var cluster Cluster
	decoder := decoder{report: report, budget: maxValues}
	decoder.value(root, reflect.ValueOf(&cluster).Elem(), "")
	if decoder.budget < 0 {
		report.problems = []Problem{{Message: "it holds too many values, or its aliases expand to them"}}
		return nil, report.err(name)
	}
	cluster.fillDefaults()
	cluster.check(report)
	if err := report.err(name); err != nil {
		return nil, err
	}
	return &cluster, nil
}

// readDocument returns the file's one mapping, or reports why there is none.
func readDocument(data []byte, report *report) *yaml.Node {
	if len(data) > MaxFileSize {
		report.addAt(0, "", "the file is larger than the limit of 8 MiB")
		return nil
	}
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			report.addAt(0, "", "the file is empty; 'hpcagent new local' prints one to start from")
			return nil
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			reportSyntax(err, data, report)
			return nil
		case isNull(document.Content[0]):
		case root != nil:
			report.addAt(document.Line, "", "a second document starts here; a file describes one cluster")
			return nil
		case document.Content[0].Kind != yaml.MappingNode:
			report.addAt(document.Content[0].Line, "", "expected settings such as 'version: 1', with a space after each colon")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

var (
	// Editors and web pages leave these where YAML wants plain spaces.
	falseSpace   = lazily(`(?m)^ *(?:- *)?(?:\t|[\w.]*:?\x{a0})`)
	missingSpace = lazily(`(?m)^ *(?:- +)?\w+:[!-~]`)
	codeFence    = lazily("(?m)^```")
)

// reportSyntax adds the likely cause, as the parser's message often points at a later line.
func reportSyntax(err error, data []byte, report *report) {
	line, message := 0, err.Error()
	if fault, ok := errors.AsType[*yaml.LoadError](err); ok {
		if line, message = fault.Mark.Line, fault.Message; fault.ContextMsg != "" && fault.ContextMark.Line != line {
			message += fmt.Sprintf(", %s from line %d", fault.ContextMsg, fault.ContextMark.Line)
		}
	}
	if strings.Contains(message, "UTF-8") {
		message += "; save the file as UTF-8"
	}
	report.addAt(line, "", "not valid YAML: %s", message)
	hint := func(pattern *regexp.Regexp, advice string) {
		if at := pattern.FindIndex(data); at != nil {
			report.addAt(1+bytes.Count(data[:at[0]], []byte("\n")), "", "%s", advice)
		}
	}
	hint(falseSpace(), "this line has a tab or a no-break space; use plain spaces")
	hint(codeFence(), "remove the ``` lines that came with the pasted text")
	hint(missingSpace(), "put a space after the colon")
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
