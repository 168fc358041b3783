package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// An editor saves in several moves, and our own write is remembered a moment after its event.
const settleTime = 100 * time.Millisecond

// Guard notices when someone else changes a file that a step has written. A nil Guard does nothing.
type Guard struct {
	watcher  *fsnotify.Watcher
	onDrift  func()
	onRepair func(what string)

	mutex sync.Mutex
	files map[string]*guarded
}

type guarded struct {
	stamp   stamp
	drifted bool
}

// stamp changes with a file's content, mode or owner. It is zero for one that is missing.
type stamp struct {
	inode   uint64
	changed syscall.Timespec
	size    int64
}

func stampOf(path string) stamp {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat)
	return stamp{stat.Ino, stat.Ctim, stat.Size}
}

// NewGuard watches until ctx ends.
func NewGuard(ctx context.Context, onDrift func(), onRepair func(what string)) (*Guard, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch files: %w", err)
	}
	g := &Guard{watcher: watcher, onDrift: onDrift, onRepair: onRepair, files: map[string]*guarded{}}
	context.AfterFunc(ctx, func() { _ = watcher.Close() })
	go g.watch()
	return g, nil
}

func (g *Guard) watch() {
	settled := time.AfterFunc(settleTime, g.compare)
	for {
		select {
		case event, open := <-g.watcher.Events:
			if !open {
				return
			}
			if g.concerns(event.Name) {
				settled.Reset(settleTime)
			}
		case err := <-g.watcher.Errors:
			// Events were lost.
			if err != nil {
				settled.Reset(settleTime)
			}
		}
	}
}

func (g *Guard) concerns(name string) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for path := range g.files {
		if path == name || filepath.Dir(path) == name {
			return true
		}
	}
	return false
}

func (g *Guard) compare() {
	g.mutex.Lock()
	drifted := false
	for path, file := range g.files {
		if now := stampOf(path); now != file.stamp {
			file.stamp, file.drifted, drifted = now, true, true
		}
	}
	g.mutex.Unlock()
	if drifted {
		g.onDrift()
	}
}

func (g *Guard) remember(path string, written bool) {
	if g == nil {
		return
	}
	// The folder is watched, as a file's own watch would end when the file is replaced.
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = g.watcher.Add(filepath.Dir(path)) // without it, drift waits for the next change
	g.mutex.Lock()
	before := g.files[path]
	g.files[path] = &guarded{stamp: stampOf(path)}
	g.mutex.Unlock()
	if written && before != nil && before.drifted {
		g.Repaired("restored " + path)
	}
}

func (g *Guard) forget(path string) {
	if g != nil {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		delete(g.files, path)
	}
}

// Repaired reports that a step has undone someone else's doing.
func (g *Guard) Repaired(what string) {
	if g != nil {
		g.onRepair(what)
	}
}
