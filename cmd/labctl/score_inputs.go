package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// readInputs passes each file of JSON Lines to read. "-" is standard input. A
// signal ends the wait, even for a pipe that stays silent.
func readInputs(cmd *cobra.Command, read func(name string, r io.Reader) error, paths ...string) error {
	for _, path := range paths {
		name := path
		if path == "-" {
			name = "standard input"
		}
		var content objectSpotter
		readOne := func() error {
			if path == "-" {
				return read(name, io.TeeReader(cmd.InOrStdin(), &content))
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			return read(name, io.TeeReader(file, &content))
		}
		done := make(chan error, 1)
		go func() { done <- readOne() }()
		select {
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		case err := <-done:
			if err != nil {
				return badUsage(err)
			}
		}
		if !content.seen {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s is empty\n", name)
		}
	}
	return nil
}

// objectSpotter notes whether a JSON object begins in what is written to it.
type objectSpotter struct{ seen bool }

func (s *objectSpotter) Write(data []byte) (int, error) {
	s.seen = s.seen || bytes.IndexByte(data, '{') >= 0
	return len(data), nil
}
