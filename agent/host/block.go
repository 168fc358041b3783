package host

import (
	"context"
	"os"
	"strings"
)

// The lines around our part of a file that is shared with others.
const (
	BlockBegin = "# BEGIN hpcagent, which undoes edits in this block\n"
	BlockEnd   = "# END hpcagent\n"
)

// WriteBlock makes lines our block in a shared file, and leaves the rest as it is.
func (h Host) WriteBlock(path, lines string) error {
	old, err := h.Read(path)
	if err != nil {
		return err
	}
	file := File{Path: path, Content: WithBlock(old, lines)}
	if info, err := os.Stat(h.Path(path)); err == nil {
		file.Mode = info.Mode().Perm()
	}
	return h.Write(file)
}

// WithBlock replaces our block in text, or adds it at the end.
func WithBlock(text, lines string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	block := BlockBegin + lines + BlockEnd
	before, rest, _ := strings.CutLast(text, BlockBegin)
	if _, after, closed := strings.Cut(rest, BlockEnd); closed {
		return before + block + after
	}
	// With a marker missing there is no telling which lines were ours, so all stay.
	return text + block
}

// PutBlockFirst is WriteBlock for a file in which order counts, and that may be missing. With no lines it leaves no block.
func (h Host) PutBlockFirst(ctx context.Context, path, lines string) error {
	if old, err := h.Read(path); lines == "" && !strings.Contains(old, BlockBegin) {
		return err
	}
	return h.Edit(ctx, path, func(text string) string {
		others := strings.Replace(WithBlock(text, ""), BlockBegin+BlockEnd, "", 1)
		if lines == "" {
			return others
		}
		return BlockBegin + lines + BlockEnd + others
	})
}
