package doctor

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"hpcagent/proto/hpcv1"
)

// WriteBundle writes a support archive. It takes no file from any machine, and not the cluster file, whose scripts may hold secrets.
func (r *Report) WriteBundle(ctx context.Context, head grpc.ClientConnInterface, version string, out io.Writer) error {
	const mostMachines = 50
	names := []string{r.Status.GetMembers()[0].GetHost().GetName()}
	for _, finding := range r.Findings {
		for _, name := range finding.Machines[:min(len(finding.Machines), 5)] {
			if !slices.Contains(names, name) && len(names) < mostMachines {
				names = append(names, name)
			}
		}
	}
	admin := hpcv1.NewAdminServiceClient(head)
	events, eventsErr := admin.ReadEvents(ctx, &hpcv1.ReadEventsRequest{})
	logs, err := admin.Ask(ctx, &hpcv1.AskRequest{Names: names, Task: &hpcv1.Task{Kind: &hpcv1.Task_Logs{Logs: &hpcv1.LogsTask{Lines: 1000}}}})
	if err = errors.Join(err, eventsErr); err != nil {
		return err
	}
	files := [][2]string{
		{"version", version + "\n"}, {"findings.txt", r.String()},
		{"status.json", protojson.Format(r.Status)}, {"events.json", protojson.Format(events)},
	}
	for _, answer := range logs.GetAnswers() {
		files = append(files, [2]string{"logs/" + answer.GetName() + ".log", cmp.Or(answer.GetLogs(), answer.GetTrouble()+"\n")})
	}
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, file := range files {
		// A failed write is kept, and Close reports it.
		_ = archive.WriteHeader(&tar.Header{Name: "hpcagent-bundle/" + file[0], Size: int64(len(file[1])), Mode: 0o600, ModTime: time.Now()})
		_, _ = io.WriteString(archive, file[1])
	}
	return errors.Join(archive.Close(), zipped.Close())
}
