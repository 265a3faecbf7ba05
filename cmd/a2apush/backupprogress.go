package main

import (
	"fmt"
	"os"
	"time"
)

// progressLine shows how far a copy is, on standard error. A terminal gets one line that is written
// over, and a log a new line at the start and end of each step, and now and then.
type progressLine struct {
	onTerminal bool
	doing      string
	shown      time.Time
}

func newProgressLine() *progressLine {
	info, err := os.Stderr.Stat()
	return &progressLine{onTerminal: err == nil && info.Mode()&os.ModeCharDevice != 0}
}

func (p *progressLine) show(doing string, done, total int64) {
	every, format := 10*time.Second, "%s\n"
	if p.onTerminal {
		every, format = 200*time.Millisecond, "\r%s\x1b[K"
	}
	if doing == p.doing && done != total && time.Since(p.shown) < every {
		return
	}
	p.doing, p.shown = doing, time.Now()
	line := doing + ": " + byteCount(done)
	if total > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", byteCount(total), 100*done/total)
	}
	fmt.Fprintf(os.Stderr, format, line)
}

func (p *progressLine) clear() {
	if p.onTerminal && p.doing != "" {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func byteCount(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
	}
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
