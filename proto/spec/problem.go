package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Problem is one mistake in a cluster file.
type Problem struct {
	// Line is 0 for a mistake in the file as a whole.
	Line    int
	Field   string
	Message string
}

// FileError lists every mistake in a file, in the order of their lines.
type FileError struct {
	File     string
	Problems []Problem
}

func (e *FileError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		place := e.File
		if problem.Line > 0 {
			place += fmt.Sprintf(":%d", problem.Line)
		}
		if problem.Field != "" {
			place += ": " + problem.Field
		}
		lines[i] = place + ": " + problem.Message
	}
	return strings.Join(lines, "\n")
}

// report collects problems, at most one for each field.
type report struct {
	lines    map[string]int
	faulty   map[string]bool
	problems []Problem
}

func newReport() *report {
	return &report{lines: map[string]int{}, faulty: map[string]bool{}}
}

// add blames field, on its own line or else that of the nearest field around it.
func (r *report) add(field, format string, args ...any) {
	line := 0
	for around := field; around != ""; around = around[:max(0, strings.LastIndexAny(around, ".["))] {
		if r.faulty[around] {
			return
		}
		line = cmp.Or(line, r.lines[around])
	}
	r.faulty[field] = true
	r.addAt(max(line, 1), field, format, args...)
}

func (r *report) addAt(line int, field, format string, args ...any) {
	r.problems = append(r.problems, Problem{line, field, fmt.Sprintf(format, args...)})
}

func (r *report) written(field string) bool { return r.lines[field] > 0 }

func (r *report) err(file string) error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Field, b.Field)) })
	return &FileError{file, r.problems}
}

// suggest names the nearest of the known words, or all of them if none is near.
func suggest(word string, known []string) string {
	word = strings.ToLower(shorten(word))
	distance := func(other string) int { return levenshtein.Distance(word, other, nil) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(word)/3) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + strings.Join(known, ", ")
}

func shorten(text string) string {
	if len(text) > 80 {
		return strings.ToValidUTF8(text[:80], "") + "..."
	}
	return text
}
