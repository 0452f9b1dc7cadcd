package scorer

import "io"

// Format is a way of writing scores.
type Format int

// The formats. docs/scoring.md defines the figures.
const (
	Table Format = iota // for people; its layout may change
	JSON
	CSV
)

// Write writes a line for each epoch. As a Table, one of the defenders follows.
func (r *Results) Write(w io.Writer, format Format) error {
	return write(w, format, r.Epochs, pick(format == CSV, epochCSV, epochGrid)(r.Epochs), standingGrid(r.standings()))
}

// WriteReceipts writes each epoch's MFCI receipt as a line of JSON.
func (r *Results) WriteReceipts(w io.Writer) error { return write(w, JSON, r.receipts()) }

// Write writes each defender's figures and, except in CSV, the MFCI index.
func (s *Summary) Write(w io.Writer, format Format) error {
	defenders := pick(format == CSV, standingCSV, standingGrid)(s.content.Defenders)
	return write(w, format, []comparison{s.content}, append([]grid{defenders}, indexGrids(s.content.MFCI)...)...)
}

// write writes a line of JSON for each value, the first grid as CSV, or all the grids as tables.
func write[T any](w io.Writer, format Format, values []T, grids ...grid) error {
	var out []byte
	switch format {
	case JSON:
		for _, value := range values {
			line, err := marshal(value)
			if err != nil {
				return err
			}
			out = append(append(out, line...), '\n')
		}
	case CSV:
		out = grids[0].csv()
	default:
		out = align(grids)
	}
	_, err := w.Write(out)
	return err
}
