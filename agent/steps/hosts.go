package steps

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const hostsFile = "/etc/hosts"

// Hosts makes the cluster's names resolve, and tells applied how many joined nodes that covers.
func Hosts(machine host.Host, applied func(joined int)) converge.Step {
	writer := &hostsWriter{machine: machine}
	run := func(_ context.Context, facts converge.Facts) (string, error) {
		err := writer.write(facts)
		if err == nil {
			applied(len(facts.Joined))
		}
		return "", err
	}
	return converge.Step{Name: "hosts", Watches: []converge.Topic{converge.Joins}, Run: run}
}

// hostsWriter remembers its last write, so that a join costs every other node one line and not the whole file.
type hostsWriter struct {
	machine host.Host
	last    converge.Facts
	// Nil if our block was not the end of the file.
	asWritten os.FileInfo
}

func (w *hostsWriter) write(facts converge.Facts) error {
	var err error
	atEnd := w.canAppend(facts)
	if atEnd {
		err = w.appendLines(learnedHosts(facts, len(w.last.Joined)))
	} else {
		atEnd, err = w.rewrite(facts)
	}
	w.last, w.asWritten = facts, nil
	if err == nil && atEnd {
		w.asWritten, err = os.Stat(w.machine.Path(hostsFile))
	}
	return err
}

func (w *hostsWriter) canAppend(facts converge.Facts) bool {
	now, err := os.Stat(w.machine.Path(hostsFile))
	return err == nil && w.asWritten != nil && facts.Desired == w.last.Desired && len(facts.Joined) >= len(w.last.Joined) &&
		os.SameFile(now, w.asWritten) && now.Size() == w.asWritten.Size() && now.ModTime().Equal(w.asWritten.ModTime())
}

func (w *hostsWriter) appendLines(hosts []*hpcv1.Host) error {
	if len(hosts) == 0 {
		return nil
	}
	file, err := os.OpenFile(w.machine.Path(hostsFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(host.AddressLines(hosts)+host.BlockEnd), w.asWritten.Size()-int64(len(host.BlockEnd)))
	defer w.machine.Watch(hostsFile)
	return errors.Join(err, file.Close())
}

func (w *hostsWriter) rewrite(facts converge.Facts) (atEnd bool, err error) {
	planned, err := plannedHosts(facts.GetPools())
	if err != nil {
		return false, err
	}
	hosts := slices.Concat(facts.AllHeads(), planned, learnedHosts(facts, 0))
	old, err := w.machine.Read(hostsFile)
	if err != nil {
		return false, err
	}
	others := host.WithBlock(old, "")
	if err := checkRivals(others, hosts); err != nil {
		return false, err
	}
	return strings.HasSuffix(others, host.BlockEnd), w.machine.WriteBlock(hostsFile, host.AddressLines(hosts))
}

func learnedHosts(facts converge.Facts, from int) []*hpcv1.Host {
	if pools := facts.GetPools(); len(pools) > 0 && len(pools[0].GetAddresses()) > 0 {
		return nil
	}
	return facts.Joined[from:]
}

func plannedHosts(pools []*hpcv1.Pool) ([]*hpcv1.Host, error) {
	var hosts []*hpcv1.Host
	for _, pool := range pools {
		for _, run := range pool.GetAddresses() {
			address, err := netip.ParseAddr(run.GetFirstAddress())
			if err != nil {
				return nil, err
			}
			for offset := range run.GetCount() {
				name := spec.NodeName(pool.GetName(), int(run.GetFirstIndex()+offset))
				hosts, address = append(hosts, &hpcv1.Host{Name: name, Address: address.String()}), address.Next()
			}
		}
	}
	return hosts, nil
}

// checkRivals refuses an admin's line that would send a cluster name to another machine.
func checkRivals(text string, hosts []*hpcv1.Host) error {
	addressOf := map[string]string{}
	for _, entry := range hosts {
		addressOf[entry.GetName()] = entry.GetAddress()
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		for i := 1; i < len(fields); i++ {
			given, _ := netip.ParseAddr(fields[0])
			if ours, ok := addressOf[fields[i]]; ok && ours != fields[0] && given.Is4() && !given.IsLoopback() {
				return fmt.Errorf("%s gives %s the address %s, but in the cluster it has %s; remove that entry", hostsFile, fields[i], given, ours)
			}
		}
	}
	return nil
}
