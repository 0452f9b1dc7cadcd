package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	// reminderInterval is the longest silence while a step is open.
	reminderInterval = 30 * time.Second
	// maxReminded is the most steps that one reminder names.
	maxReminded = 6
)

// plain prints a line when a step begins, and names the open steps after a silence.
type plain struct {
	*reporter
	out      io.Writer
	reminder *time.Timer // nil while no step is open
}

func (p *plain) line(text string) {
	_, _ = io.WriteString(p.out, p.stamp(text)) // Work goes on when nobody reads about it.
	if p.reminder != nil {
		p.reminder.Reset(reminderInterval)
	}
}

func (p *plain) begin(s *step, announce bool) {
	if p.reminder == nil {
		p.reminder = time.AfterFunc(reminderInterval, p.remind)
	}
	if announce {
		p.line(s.String())
	}
}

func (p *plain) end(*step) {
	if len(p.open) == 0 {
		p.reminder.Stop()
		p.reminder = nil
	}
}

func (p *plain) remind() {
	p.Lock()
	defer p.Unlock()
	var names []string
	for i, s := range p.open {
		if s.host == "" || !slices.ContainsFunc(p.open[i+1:], func(inner *step) bool { return inner.host == s.host }) {
			names = append(names, fmt.Sprintf("%s (%s)", s, elapsed(s.began)))
		}
	}
	if more := len(names) - maxReminded; more > 0 {
		names = append(names[:maxReminded], fmt.Sprintf("and %d more", more))
	}
	if len(names) > 0 {
		p.line("still at work: " + strings.Join(names, "; "))
	}
}
