package main

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/tallyline/tallyline/internal/cli"
	"github.com/tallyline/tallyline/internal/safetext"
)

// progressBar draws one bar at a time, and only on a terminal.
type progressBar struct {
	terminal io.Writer // nil for anything else
	label    string
	bar      *progressbar.ProgressBar
}

func newProgressBar(out io.Writer) *progressBar {
	if !cli.IsTerminal(out) {
		out = nil
	}
	return &progressBar{terminal: out}
}

func (p *progressBar) start(label string) {
	p.clear()
	p.label = safetext.Line(label)
}

// show draws nothing for a pipe, whose size is unknown. It ignores write errors.
func (p *progressBar) show(read, size int64) {
	if p.terminal == nil || size <= 0 {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(read)
}

func (p *progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
