package dashboard_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hpcagent/dashboard/browsertest"
)

func startChromium(t *testing.T) context.Context {
	t.Helper()
	browser, end, err := browsertest.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(end)
	return browser
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

// open shows a page. The test fails if the page throws, breaks its content policy, or asks for anything but its own.
func open(browser context.Context, t *testing.T, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	var mu sync.Mutex
	var requests int
	var faults []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			if requests++; !strings.HasPrefix(event.Request.URL, url) {
				faults = append(faults, "a request for "+event.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint(event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				faults = append(faults, event.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		mu.Lock()
		defer mu.Unlock()
		assert.NotZero(t, requests, "no request was seen")
		assert.Empty(t, faults)
	})
	opened := tab{t, ctx}
	opened.theme("light")
	opened.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url))
	opened.awaitText("#cluster", "demo")
	return opened
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, actions...))
}

func (b tab) theme(name string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}})
	require.NoError(b.t, err)
}

// await waits until the value of a JavaScript expression, as a string, is accepted.
func (b tab) await(expression, wanted string, accept func(got, wanted string) bool) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for last := ""; ; time.Sleep(glance) {
		got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		require.NoError(b.t, err, "%s\nis %q, and should give %q", expression, last, wanted)
		if last = got; accept(got, wanted) {
			return
		}
	}
}

func (b tab) awaitValue(expression, wanted string) {
	b.t.Helper()
	b.await(expression, wanted, func(got, wanted string) bool { return got == wanted })
}

func (b tab) awaitText(selector, part string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.textContent", selector), part, strings.Contains)
}

func (b tab) awaitSelected(name string) {
	b.t.Helper()
	b.awaitValue(`document.querySelector('#node h2').textContent`, name)
}

// awaitPainted counts the cells of the last pool whose middle has a state's colour.
func (b tab) awaitPainted(state string, count int) {
	b.t.Helper()
	b.awaitValue(fmt.Sprintf(`(() => {
		const canvas = [...document.querySelectorAll('#map canvas')].at(-1), side = document.querySelector('#cursor')?.offsetWidth;
		if (!side) return 'no map';
		const wanted = parseInt(getComputedStyle(canvas).getPropertyValue('--%s').slice(1), 16);
		const pixels = new DataView(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer);
		let count = 0;
		for (let y = side / 2; y < canvas.height; y += side)
			for (let x = side / 2; x < canvas.width; x += side) count += pixels.getUint32(4 * (y * canvas.width + x)) >>> 8 === wanted;
		return count;
	})()`, state), fmt.Sprint(count))
}
