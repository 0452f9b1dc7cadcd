package main

import (
	"context"
	"io"
	"strings"
	"testing"
)

func TestASignalEndsTheReadingOfJSONLines(t *testing.T) {
	for _, from := range []string{"receipts", "opensec"} {
		ctx, signal := context.WithCancel(t.Context())
		stdin, pipe := io.Pipe()
		go func() {
			defer signal()
			_, _ = pipe.Write([]byte(`{"run_id": `)) // It returns once labctl is reading.
		}()
		var stderr strings.Builder
		if status := run(ctx, []string{"score", "--from", from, "-"}, stdin, io.Discard, &stderr); status != statusFailed || !strings.Contains(stderr.String(), "interrupted") {
			t.Errorf("%s: status %d, %s", from, status, &stderr)
		}
		pipe.Close()
	}
}

func TestAnEmptyInputIsNamed(t *testing.T) {
	scoringMachine(t)
	for _, content := range []string{"", "\ufeff\r\n"} {
		putFile(t, "none", content)
		scoring(t, "score --from receipts none", 0, "none is empty")
		scoring(t, "score --from opensec none", 0, "none is empty")
		scoring(t, "score --key key --receipts none run", 0, "none is empty")
		scoring(t, "score --key key --marks none run", statusFailed, "none: the file is empty")
	}
	putFile(t, "joined", "\ufeffitem,mark\nc0123456789ab-1,hit\n\ufeffitem,mark\n")
	scoring(t, "score --key key --marks joined run", statusFailed, "joined: line 3 begins with a byte-order mark")
}
