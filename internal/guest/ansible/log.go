package ansible

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// playLog keeps Ansible's output without the range's passwords, and notes the last task that failed.
type playLog struct {
	file    *os.File
	mask    *strings.Replacer
	pending []byte // the start of a line

	task, place     string
	failure, before string // before is the failure to go back to if the last one is ignored
}

func createLog(path string, secrets []string) (*playLog, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "********")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &playLog{file: file, mask: strings.NewReplacer(pairs...)}, err
}

func (l *playLog) Write(data []byte) (int, error) {
	l.pending = append(l.pending, data...)
	if bytes.IndexByte(data, '\n') < 0 {
		return len(data), nil
	}
	whole := bytes.LastIndexByte(l.pending, '\n') + 1
	err := l.take(string(l.pending[:whole]))
	l.pending = l.pending[whole:]
	return len(data), err
}

func (l *playLog) Close() error { return errors.Join(l.take(string(l.pending)), l.file.Close()) }

var (
	taskLine    = regexp.MustCompile(`^(?:TASK|RUNNING HANDLER) \[(.*)\]`)
	failureLine = regexp.MustCompile(`^(?:fatal|failed): \[.*? => (\{.*)`)
	errorLine   = regexp.MustCompile(`^(?:ERROR!|\[ERROR\]:) (.*)`)
)

func (l *playLog) take(text string) error {
	text = l.mask.Replace(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if m := taskLine.FindStringSubmatch(line); m != nil {
			l.task, l.place, l.before = m[1], "", l.failure
		} else if place, ok := strings.CutPrefix(line, "task path: "); ok {
			l.place = " (" + place + ")"
		} else if m := failureLine.FindStringSubmatch(line); m != nil {
			l.failure = fmt.Sprintf("the task %q%s failed: %.500s", l.task, l.place, message(m[1]))
		} else if m := errorLine.FindStringSubmatch(line); m != nil {
			l.failure = fmt.Sprintf("%.500s", m[1])
		} else if line == "...ignoring" {
			l.failure = l.before
		}
	}
	_, err := l.file.WriteString(text)
	return err
}

// explain words the failure of ansible-playbook.
func (l *playLog) explain(err error) error {
	if l.failure == "" && l.task != "" {
		return fmt.Errorf("at the task %q: %w; the log is %s", l.task, err, l.file.Name())
	}
	return fmt.Errorf("%s; the log is %s", cmp.Or(l.failure, err.Error()), l.file.Name())
}

// message returns what a failed task's result says, which Ansible prints as JSON.
func message(result string) string {
	var said struct{ Msg, Stderr any }
	if json.Unmarshal([]byte(result), &said) != nil || said.Msg == nil {
		return result
	}
	if stderr, _ := said.Stderr.(string); stderr != "" {
		return fmt.Sprint(said.Msg, ": ", stderr)
	}
	return fmt.Sprint(said.Msg)
}
