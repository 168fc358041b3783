package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/steps"
	"hpcagent/proto/hpcv1"
)

const (
	// Holds the id of the last upgrade, and one of the words below.
	upgradeFile = stateDir + "/upgrade"
	// With the first, the new binary is kept once it has reached the head. The second also asks for all steps to pass, as they did before.
	onTrial, onFullTrial, upgraded = "trial", "full-trial", "done"

	fallBackUnit = "hpcagent-fall-back"
	// FallBackAfter is how long a new binary has to prove itself.
	FallBackAfter = 45 * time.Second
	// It needs nothing of the new binary, which may not even start.
	fallBack = `ln -sfn "$0" ` + CurrentBinary + ` && systemctl try-restart ` + steps.AutoscalerUnit + ` ` + HeadUnit + ` ` + AgentUnit
)

// upgradeStep runs the binary that the head names. systemd puts the one from before back, unless the new one calls that off in time.
func (a *Agent) upgradeStep(systemd *host.Systemd) converge.Step {
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		order, last := facts.GetUpgrade(), append(a.machine.Words(upgradeFile), "", "")
		hash := order.GetBinaries()[runtime.GOARCH]
		target := filepath.Join(filepath.Dir(CurrentBinary), filepath.Base(hash))
		running, _ := os.Executable()
		switch linked, _ := os.Readlink(CurrentBinary); {
		case order == nil || last[0] == order.GetId() && last[1] == upgraded:
			return "", nil
		case hash == "":
			return "stays as it is: the upgrade has no binary for " + runtime.GOARCH, nil
		case last[0] != order.GetId() && running != target:
			return "", a.beginTrial(ctx, systemd, facts, target)
		case running == target:
			return "", a.endTrial(ctx, systemd, order.GetId(), target, last[1] == onFullTrial)
		case linked == target:
			return "", restartDaemons(ctx, systemd)
		default:
			return "went back to the binary from before, as the new one did not come up; see 'journalctl -u " + AgentUnit + "'", nil
		}
	}
	return converge.Step{Name: hpcv1.UpgradeStep, Watches: []converge.Topic{converge.HeadTime, converge.Outcomes}, Run: run}
}

func (a *Agent) noteUpgrade(id, word string) error {
	return a.state.Host.Write(host.File{Path: upgradeFile, Content: id + " " + word + "\n"})
}

func (a *Agent) hasStep(test func(*hpcv1.Step) bool) bool {
	return slices.ContainsFunc(a.engine.Steps(), func(step *hpcv1.Step) bool { return step.GetName() != hpcv1.UpgradeStep && test(step) })
}

func isNotDone(step *hpcv1.Step) bool { return step.GetState() != hpcv1.StepState_STEP_STATE_DONE }

func (a *Agent) beginTrial(ctx context.Context, systemd *host.Systemd, facts converge.Facts, target string) error {
	word := onFullTrial
	if a.hasStep(isNotDone) {
		word = onTrial
	}
	// A restart in the middle of installing packages would leave them half set up.
	if a.hasStep(func(step *hpcv1.Step) bool { return step.GetState() == hpcv1.StepState_STEP_STATE_RUNNING }) {
		return converge.WaitFor("the other steps")
	}
	if err := downloadFromAny(ctx, facts, target); err != nil {
		return converge.Patiently(time.Minute, fmt.Errorf("fetch the new binary: %w", err))
	}
	previous, err := os.Executable()
	// New nodes go on fetching the first one for their first boot, and then follow.
	for _, path := range []string{previous, target} {
		if content, readErr := os.ReadFile(path); facts.IsHead() && readErr == nil {
			_, serveErr := Serve(content)
			err = errors.Join(err, serveErr)
		}
	}
	if err = errors.Join(err, systemd.Stop(ctx, fallBackUnit+".timer")); err != nil {
		return err
	}
	if _, err := host.Run(ctx, "systemd-run", "--quiet", "--collect", "--unit="+fallBackUnit, fmt.Sprint("--on-active=", FallBackAfter.Seconds()),
		"--timer-property=AccuracySec=1s", "--timer-property=RemainAfterElapse=no", "sh", "-c", fallBack, previous); err != nil {
		return converge.Patiently(time.Minute, err)
	}
	if err := a.noteUpgrade(facts.GetUpgrade().GetId(), word); err != nil {
		return err
	}
	if err := renameio.Symlink(target, CurrentBinary); err != nil {
		return err
	}
	return restartDaemons(ctx, systemd)
}

// restartDaemons ends with the agent, which may not live to ask for more.
func restartDaemons(ctx context.Context, systemd *host.Systemd) error {
	for _, unit := range []string{steps.AutoscalerUnit, HeadUnit, AgentUnit} {
		if err := systemd.RestartSoon(ctx, unit); err != nil {
			return err
		}
	}
	return converge.WaitFor("the new binary to start")
}

func (a *Agent) endTrial(ctx context.Context, systemd *host.Systemd, id, target string, full bool) error {
	if _, connected := a.timeOnHead(); !connected || full && a.hasStep(isNotDone) {
		return converge.Patiently(2*FallBackAfter, errors.New("the new binary is on trial"))
	}
	if err := systemd.Stop(ctx, fallBackUnit+".timer"); err != nil {
		return err
	}
	// The command follows the daemons, unless a package owns it.
	if a.machine.Exists(copiedBinary) {
		if err := copyBinary(a.state.Host); err != nil {
			return err
		}
	}
	older, _ := filepath.Glob(filepath.Join(filepath.Dir(CurrentBinary), "[0-9a-f]*"))
	for _, path := range slices.DeleteFunc(older, func(path string) bool { return path == target }) {
		_ = os.Remove(path) // it only takes up room
	}
	return a.noteUpgrade(id, upgraded)
}

// Serve gives this head's daemon a binary to hand out, and returns its name there.
func Serve(content []byte) (string, error) {
	if err := os.MkdirAll(hpcv1.HeadBinaries, 0o755); err != nil {
		return "", err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(content))
	return hash, renameio.WriteFile(filepath.Join(hpcv1.HeadBinaries, hash), content, 0o644, renameio.WithTempDir(hpcv1.HeadBinaries))
}

// downloadFromAny asks each head, as only the one that the admin used may have the file yet.
func downloadFromAny(ctx context.Context, facts converge.Facts, target string) (err error) {
	for _, head := range facts.AllHeads() {
		if err = download(ctx, head.GetAddress(), target); err == nil {
			break
		}
	}
	return err
}

// download checks the file against its name, which is its SHA-256.
func download(ctx context.Context, head, target string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s:%d/%s", head, hpcv1.BinaryPort, filepath.Base(target)), nil)
	if err != nil {
		return err
	}
	// The head is never behind a proxy.
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if fmt.Sprintf("%x", sha256.Sum256(content)) != filepath.Base(target) {
		return fmt.Errorf("the head answers %s with something else", response.Status)
	}
	return renameio.WriteFile(target, content, 0o755, renameio.WithTempDir(filepath.Dir(target)))
}
