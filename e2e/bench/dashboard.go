package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"hpcagent/dashboard/browsertest"
	"hpcagent/e2e/lab"
)

// Moves through the map by keyboard at every frame, and notes the seconds between frames.
const walkTheMap = `window.gaps = [];
	requestAnimationFrame(function frame(now, before = now) {
		gaps.push((now - before) / 1000);
		document.querySelector('#map').dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'}));
		requestAnimationFrame((next) => frame(next, now));
	})`

// timeDashboard opens the page of a crowd, and times its frames while all nodes take up one change after another.
func timeDashboard(ctx context.Context, args []string) error {
	const changes, frameAt60Hz = 5, 1.0 / 60
	c, err := newCrowd(ctx, args)
	if err != nil {
		return err
	}
	defer c.kill()
	join, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(join(ctx), c.awaitReady(ctx)); err != nil {
		return err
	}
	page, end, err := browsertest.Start(ctx)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opening, err := timed(func() (string, error) { return "", c.openDashboard(ctx, page) })
	if err != nil {
		return err
	}
	status, err := timed(func() (string, error) { return lab.Output(exec.CommandContext(ctx, c.binary, "status", "--all")) })
	report(args[0]+"-open", opening, status)
	_, walkErr := chromedp.Run(page, chromedp.Evaluate[int](walkTheMap))
	err = errors.Join(err, walkErr)
	for round := range changes {
		err = errors.Join(err, c.addUser(ctx, fmt.Sprint("user", round)), c.awaitReady(ctx))
		time.Sleep(time.Second)
	}
	gaps, gapsErr := chromedp.Run(page, chromedp.Evaluate[[]float64]("gaps"))
	if err = errors.Join(err, gapsErr); err != nil {
		return err
	}
	slices.Sort(gaps)
	report(args[0]+"-frame", median(gaps), frameAt60Hz)
	report(args[0]+"-frame-p99", gaps[len(gaps)*99/100], frameAt60Hz)
	report(args[0]+"-frame-slowest", gaps[len(gaps)-1], frameAt60Hz)
	return nil
}

// openDashboard starts the command, and returns once the page has a map.
func (c *crowd) openDashboard(ctx, page context.Context) error {
	command := exec.CommandContext(ctx, c.binary, "dashboard", "--no-open")
	output, err := command.StdoutPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		return err
	}
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return errors.Join(err, command.Wait())
	}
	return chromedp.Do(page, chromedp.EmulateViewport(1440, 900), chromedp.Navigate(strings.TrimSpace(url)), chromedp.WaitVisible("#cursor"))
}
