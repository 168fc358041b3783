package steps

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
)

// How often what gives no event is looked at.
const lookEvery = 15 * time.Second

// Mount checks that the shared /home answers. A stale one is unmounted once no job uses it, for the home step to mount anew.
func Mount() converge.Step {
	const answerLimit, patience = 10 * time.Second, 20 * time.Second
	// A call on a hard mount cannot be taken back, so there is never more than one under way.
	var answer chan error
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		if !mountsHome(facts) {
			return "", nil
		}
		if answer == nil {
			answer = make(chan error, 1)
			go func(answer chan<- error) { answer <- syscall.Statfs("/home", new(syscall.Statfs_t)) }(answer)
		}
		select {
		case <-time.After(answerLimit):
			return "", converge.Patiently(patience, fmt.Errorf("/home hangs: %s does not answer", facts.GetHome().GetServer()))
		case err := <-answer:
			if answer = nil; errors.Is(err, syscall.ESTALE) {
				_, _ = host.Run(ctx, "umount", "/home") // fails while a job uses it
				return "", errors.New("/home is stale, and is mounted anew once nothing uses it")
			} else if err != nil {
				return "", fmt.Errorf("/home: %w", err)
			}
			return "", nil
		}
	}
	return converge.Step{Name: "mount", Needs: []string{"home"}, Every: lookEvery, Run: run}
}

// Space checks that there is room where Slurm and jobs write.
func Space(machine host.Host) converge.Step {
	const leastBytes, leastPercent = 64 << 20, 5
	run := func(context.Context, converge.Facts) (string, error) {
		for _, folder := range []string{"/", "/var/spool", "/tmp"} {
			var disk syscall.Statfs_t
			if syscall.Statfs(machine.Path(folder), &disk) != nil {
				continue
			}
			if free := disk.Bavail * uint64(disk.Bsize); free < leastBytes && disk.Bavail*100 < disk.Blocks*leastPercent || disk.Files > 0 && disk.Ffree == 0 {
				return "", fmt.Errorf("the disk with %s is full", folder)
			}
		}
		return "", nil
	}
	return converge.Step{Name: "space", Every: lookEvery, Run: run}
}
