package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

const (
	bootLinks = "/etc/systemd/system/multi-user.target.wants/"
	// Longer than systemd's own limits for a stop and a start, so this ends only a wait whose answer was lost.
	jobTimeLimit = 4 * time.Minute
)

// Systemd drives units over D-Bus.
type Systemd struct {
	Host Host
	// OnStop, if set, is told of units that are no longer active.
	OnStop func(unit string)

	mutex      sync.Mutex
	connection *dbus.Conn
	updates    chan *dbus.PropertiesUpdate
	// The units that Ensure has seen running.
	ran sync.Map
}

// connect uses systemd's own socket, which needs no bus daemon but closes when systemd is upgraded.
func (s *Systemd) connect() (*dbus.Conn, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.connection != nil && s.connection.Connected() {
		return s.connection, nil
	}
	// The library would dial twice, and systemd would then send every event twice.
	connection, err := dbus.NewConnection(sync.OnceValues(dialSystemd))
	if err != nil {
		return nil, fmt.Errorf("reach systemd, which this machine must run: %w", err)
	}
	if s.OnStop != nil {
		if s.updates == nil {
			s.updates = make(chan *dbus.PropertiesUpdate, 256)
			go s.relayStops()
		}
		connection.SetPropertiesSubscriber(s.updates, make(chan error, 1))
	}
	s.connection = connection
	return connection, nil
}

// Check fails on a machine that does not run systemd.
func (s *Systemd) Check() error {
	_, err := s.connect()
	return err
}

func (s *Systemd) relayStops() {
	for update := range s.updates {
		if state := update.Changed["ActiveState"].Value(); state == "inactive" || state == "failed" {
			s.OnStop(update.UnitName)
		}
	}
}

func (s *Systemd) property(ctx context.Context, unit, name string) (string, error) {
	connection, err := s.connect()
	if err != nil {
		return "", err
	}
	property, err := connection.GetUnitPropertyContext(ctx, unit, name)
	if err != nil {
		return "", fmt.Errorf("ask systemd about %s: %w", unit, err)
	}
	value, _ := property.Value.Value().(string)
	return value, nil
}

// Active reports whether a unit is running.
func (s *Systemd) Active(ctx context.Context, unit string) (bool, error) {
	state, err := s.property(ctx, unit, "ActiveState")
	return state == "active" || state == "reloading", err
}

// MainPID is zero for a service that does not run.
func (s *Systemd) MainPID(ctx context.Context, unit string) (uint32, error) {
	connection, err := s.connect()
	if err != nil {
		return 0, err
	}
	property, err := connection.GetServicePropertyContext(ctx, unit, "MainPID")
	if err != nil {
		return 0, fmt.Errorf("ask systemd about %s: %w", unit, err)
	}
	pid, _ := property.Value.Value().(uint32)
	return pid, nil
}

// Ensure starts a unit that is not running, and restarts one for which that is pending. It says if it did either.
func (s *Systemd) Ensure(ctx context.Context, unit string) (started bool, err error) {
	_, ran := s.ran.Load(unit)
	defer func() {
		if err == nil {
			s.ran.Store(unit, true)
		}
	}()
	if s.Host.Pending(unit) {
		return true, s.Host.IfPending(unit, func() error { return s.Restart(ctx, unit) })
	}
	if active, err := s.Active(ctx, unit); active || err != nil {
		return false, err
	}
	if err = s.start(ctx, unit, (*dbus.Conn).StartUnitContext); err == nil && ran {
		s.Host.Guard.Repaired("started " + unit + " again")
	}
	return true, err
}

// Stop does not wait for the unit to end.
func (s *Systemd) Stop(ctx context.Context, unit string) error {
	if active, err := s.Active(ctx, unit); !active {
		return err
	}
	s.ran.Delete(unit)
	_, err := Run(ctx, "systemctl", "stop", "--no-block", unit)
	return err
}

// Restart returns once the unit runs anew.
func (s *Systemd) Restart(ctx context.Context, unit string) error {
	return s.start(ctx, unit, (*dbus.Conn).RestartUnitContext)
}

// RestartSoon does not wait, and leaves alone a unit that is not running or that this machine lacks.
func (s *Systemd) RestartSoon(ctx context.Context, unit string) error {
	if state, err := s.property(ctx, unit, "LoadState"); state != "loaded" {
		return err
	}
	connection, err := s.connect()
	if err == nil {
		_, err = connection.TryRestartUnitContext(ctx, unit, "replace", nil)
	}
	return err
}

// Reload makes a unit read its configuration, if it is running.
func (s *Systemd) Reload(ctx context.Context, unit string) error {
	if active, err := s.Active(ctx, unit); !active {
		return err
	}
	return s.start(ctx, unit, (*dbus.Conn).ReloadUnitContext)
}

type job func(*dbus.Conn, context.Context, string, string, chan<- string) (int, error)

func (s *Systemd) start(ctx context.Context, unit string, submit job) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeLimit)
	defer cancel()
	connection, err := s.connect()
	if err != nil {
		return err
	}
	// Lifts systemd's limit on restarts. It fails for a unit that is not loaded, which has no such record.
	_ = connection.ResetFailedUnitContext(ctx, unit)
	finished := make(chan string, 1)
	if _, err := submit(connection, ctx, unit, "replace", finished); err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	select {
	case result := <-finished:
		// The result is "done" also for a start that a condition skipped.
		if err := s.checkActive(ctx, unit); err != nil || result == "done" {
			return err
		}
		return fmt.Errorf("systemd's job for %s ended as %q: %s", unit, result, Journal(ctx, unit))
	case <-ctx.Done():
		return fmt.Errorf("start %s: %w", unit, ctx.Err())
	}
}

// checkActive explains, in the daemon's own words, why a unit is not running.
func (s *Systemd) checkActive(ctx context.Context, unit string) error {
	if active, err := s.Active(ctx, unit); active || err != nil {
		return err
	}
	return fmt.Errorf("%s does not run: %s (more: journalctl -u %[1]s)", unit, Journal(ctx, unit))
}

// Journal returns what a unit logged last, preferring the daemon's words to systemd's.
func Journal(ctx context.Context, unit string) string {
	// A daemon that has just died may still have lines on their way to the journal.
	_, _ = Run(ctx, "journalctl", "--sync")
	output, err := Run(ctx, "journalctl", "--boot", "--unit="+unit, "--lines=20", "--output=cat", "--no-pager")
	if err != nil {
		return err.Error()
	}
	var own strings.Builder
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "Starting "+unit) {
			own.Reset()
		} else if !strings.Contains(line, unit) {
			own.WriteString(line)
		}
	}
	return cmp.Or(LastLines(own.String()), LastLines(output), "it logged nothing")
}

// StartAtBoot enables the unit in that file. A link does it without the slow reload that systemd would ask for.
func (h Host) StartAtBoot(unitFile string) error {
	if err := os.MkdirAll(h.Path(bootLinks), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(unitFile, h.Path(bootLinks+filepath.Base(unitFile))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// LeaveToAgent stops a unit from starting at boot, before what it needs has been checked.
func (h Host) LeaveToAgent(unit string) error { return h.Remove(bootLinks + unit) }
