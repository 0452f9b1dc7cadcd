package console

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Terminal is a page's xterm.
type Terminal struct {
	io.ReadWriter
	// Size is in columns and rows, and Resize brings each later one.
	Size   [2]int
	Resize <-chan [2]int
}

const (
	// maxSide bounds a terminal's columns and rows.
	maxSide = 1000
	// outputRate, in bytes a second, is well within what xterm.js draws. It fails when it falls far behind.
	outputRate = 2 << 20
)

// terminalSize brings a size within bounds, and takes 120 by 30 for none.
func terminalSize(columns, rows int) [2]int {
	if columns < 1 || rows < 1 {
		return [2]int{120, 30}
	}
	return [2]int{min(columns, maxSide), min(rows, maxSide)}
}

// serveTerminal joins a WebSocket to a shell on a host. The query has the first
// size, and a text message {"columns": 80, "rows": 24} changes it.
func (c *Console) serveTerminal(w http.ResponseWriter, r *http.Request, link *Link) {
	columns, _ := strconv.Atoi(r.URL.Query().Get("columns"))
	rows, _ := strconv.Atoi(r.URL.Query().Get("rows"))
	c.bypass(w, r, link, false, func(ctx context.Context, host string, page *viewer) error {
		resize := make(chan [2]int)
		page.text = func(message []byte) error {
			var size struct{ Columns, Rows int }
			if err := json.Unmarshal(message, &size); err != nil {
				return err
			}
			select {
			case resize <- terminalSize(size.Columns, size.Rows):
			case <-ctx.Done():
			}
			return nil
		}
		return c.site.Shell(ctx, host, Terminal{paced{page}, terminalSize(columns, rows), resize})
	})
}

// paced holds what is written to outputRate.
type paced struct{ io.ReadWriter }

func (p paced) Write(data []byte) (int, error) {
	defer time.Sleep(time.Duration(len(data)) * time.Second / outputRate)
	return p.ReadWriter.Write(data)
}
