package sensor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// logLimit is the size at which a followed log is emptied. Its lines have been
// shipped by then, and nothing else rotates it.
const logLimit = 16 << 20

// Follow reports the lines that are appended to a log from now until ctx ends.
// The file may be missing, rotated or truncated. Lines that parse to nil are skipped.
func Follow(ctx context.Context, path string, parse func(line string, now time.Time) ecs.Event, report func(ecs.Event)) error {
	log := newFollower(path)
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		lines, err := log.next()
		if err != nil {
			return fmt.Errorf("following a log: %w", err)
		}
		for _, line := range lines {
			if event := parse(line, time.Now()); event != nil {
				report(event)
			}
		}
	}
}

type follower struct {
	path   string
	file   fs.FileInfo // nil until the file has been seen
	offset int64
}

func newFollower(path string) *follower {
	f := &follower{path: path}
	if info, err := os.Stat(path); err == nil {
		f.file, f.offset = info, info.Size()
	}
	return f
}

// next returns the whole lines that are new since the last call.
func (f *follower) next() ([]string, error) {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !os.SameFile(info, f.file) || info.Size() < f.offset {
		f.file, f.offset = info, 0
	}
	if info.Size() > f.offset {
		return f.read()
	}
	if f.offset >= logLimit {
		f.offset = 0
		return nil, os.Truncate(f.path, 0)
	}
	return nil, nil
}

func (f *follower) read() ([]string, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var lines []string
	reader := bufio.NewReader(io.NewSectionReader(file, f.offset, logLimit))
	for {
		line, err := reader.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		f.offset += int64(len(line))
		lines = append(lines, strings.TrimSpace(line))
	}
}
