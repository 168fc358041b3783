package cmd

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

// journalHandler sends records to the journal with their priority, and their attributes as fields too.
type journalHandler struct{ attributes []slog.Attr }

var priorities = map[slog.Level]journal.Priority{
	slog.LevelInfo: journal.PriInfo, slog.LevelWarn: journal.PriWarning, slog.LevelError: journal.PriErr,
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h journalHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return journalHandler{slices.Concat(h.attributes, attributes)}
}

func (h journalHandler) WithGroup(string) slog.Handler { return h }

func (h journalHandler) Handle(_ context.Context, record slog.Record) error {
	message, fields := record.Message, map[string]string{"SYSLOG_IDENTIFIER": "hpcagent"}
	record.AddAttrs(h.attributes...)
	for attribute := range record.Attrs {
		message += " " + attribute.String()
		fields["HPCAGENT_"+strings.ToUpper(attribute.Key)] = attribute.Value.String()
	}
	return journal.Send(message, priorities[record.Level], fields)
}
