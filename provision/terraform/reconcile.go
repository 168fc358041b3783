package terraform

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	// The log of a run whose end nobody saw, until what it left has been looked for.
	crashedLog = "crashed.log"
	// Terraform writes this if the backend fails it.
	unsavedState = "errored.tfstate"
)

// awaitEarlierRun lets a Terraform finish that has outlived the hpcagent which started it.
func (s *Stack) awaitEarlierRun(ctx context.Context) error {
	log, err := os.ReadFile(s.path(runningLog))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lock := flock.New(s.path(runningLog))
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		s.note("waiting for the Terraform of an earlier run to finish; its log is " + lock.Path())
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		log, err = os.ReadFile(lock.Path())
	}
	// One crash may follow another.
	earlier, _ := os.ReadFile(s.path(crashedLog))
	if err == nil {
		err = os.WriteFile(s.path(crashedLog), slices.Concat(earlier, []byte("\n"), log), 0o600)
	}
	written, statErr := os.Stat(lock.Path())
	if err := errors.Join(err, statErr); err != nil {
		return err
	}
	// Its time says when the run was last alive.
	return errors.Join(os.Chtimes(s.path(crashedLog), time.Time{}, written.ModTime()), os.Remove(lock.Path()))
}

// reconcile brings into the state what a run made but could not record.
func (s *Stack) reconcile(ctx context.Context) error {
	if _, err := os.Stat(s.path(unsavedState)); err == nil {
		s.note("saving the state that the backend refused last time")
		if err := s.unlocking(ctx, "state", "push", unsavedState); err != nil {
			return err
		}
		if err := os.Remove(s.path(unsavedState)); err != nil {
			return err
		}
	}
	lost, err := s.unrecorded(ctx)
	for _, resource := range lost {
		id := s.lookUp(ctx, resource)
		// A cloud takes a moment to show a VM that it has only just accepted.
		for id == "" && resource.IsVM() && s.inventorySource() != "" && s.crashedWithin(time.Minute) && ctx.Err() == nil {
			id = s.lookUp(ctx, resource)
		}
		if id == "" {
			s.note("Terraform was stopped while it made " + resource.String() + ", which cannot be found from here; if the cloud shows one, delete it there")
			continue
		}
		s.note("adopting " + resource.String() + ", which was made as Terraform was stopped")
		if err := s.unlocking(ctx, "import", "-no-color", resource.Address, id); err != nil {
			return err
		}
	}
	return err
}

// unrecorded lists the resources that a crashed run began to make, and that the state lacks.
// A backend is written only now and then, so that includes some whose making was seen to end.
func (s *Stack) unrecorded(ctx context.Context) ([]Resource, error) {
	log, err := os.Open(s.path(crashedLog))
	if err != nil {
		return nil, nil // There was no crash.
	}
	defer log.Close()
	begun := map[string]Resource{}
	readEvents(log, func(seen event) {
		if resource := seen.resource(); seen.Type == "apply_start" && seen.Hook.Action == "create" && !resource.isBookkeeping() {
			begun[resource.Address] = resource
		}
	})
	if len(begun) == 0 {
		return nil, nil
	}
	// This fails if there is no state yet. If the backend is out of reach, so does all that follows.
	listed, _ := s.command(ctx, "state", "list").Output()
	for _, address := range regexp.MustCompile(`.+`).FindAllString(string(listed), -1) {
		delete(begun, address)
	}
	var lost []Resource
	for _, address := range slices.Sorted(maps.Keys(begun)) {
		lost = append(lost, begun[address])
	}
	return lost, ctx.Err()
}

func (s *Stack) crashedWithin(span time.Duration) bool {
	log, err := os.Stat(s.path(crashedLog))
	return err == nil && time.Since(log.ModTime()) < span
}

// Terraform tells of a lock only in words.
var heldLock = regexp.MustCompile(`Lock Info: ID: (\S+) .*Who: (\S+) .*Created: (\S+ \S+) \+0000 UTC`)

// unlocking runs a command, and lifts the backend's lock if it is one that our own crashed run has left.
func (s *Stack) unlocking(ctx context.Context, args ...string) error {
	err := s.run(ctx, nil, args...)
	crashed, noCrash := os.Stat(s.path(crashedLog))
	if failure, ok := errors.AsType[*RunError](err); ok && noCrash == nil {
		if lock := heldLock.FindStringSubmatch(failure.Problems[0]); lock != nil && isOurs(lock[2], lock[3], crashed.ModTime()) {
			s.note("lifting the lock that the stopped Terraform left")
			if err = s.run(ctx, nil, "force-unlock", "-no-color", "-force", lock[1]); err == nil {
				err = s.run(ctx, nil, args...)
			}
		}
	}
	// A plan that has come through shows that the cloud answers, and so that the inventory's answers counted.
	if err == nil && noCrash == nil && args[0] == "plan" {
		return os.Remove(s.path(crashedLog))
	}
	return err
}

func isOurs(who, created string, lastSign time.Time) bool {
	account, accountErr := user.Current()
	machine, machineErr := os.Hostname()
	taken, timeErr := time.Parse(time.DateTime, created)
	return errors.Join(accountErr, machineErr, timeErr) == nil && who == account.Username+"@"+machine && taken.Before(lastSign.Add(time.Minute))
}
