package scorer

import (
	"cmp"
	"io"
)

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
	grids := []grid{pick(format == CSV, standingCSV, standingGrid)(s.content.Defenders)}
	sealed := s.sealedRankings()
	grids = append(grids, rankingGrids(s.sealed(), sealed)...)
	for _, r := range sealed {
		grids[1].above = append(grids[1].above, r.Title()+": "+r.Verdict())
	}
	if len(s.unsigned) > 0 {
		merged := rankingGrids(s.content.MFCI, receiptRankings(s.content.MFCI, s.unsigned))
		merged[0].above = []string{"From here on, the figures take in " + count(len(s.unsigned), "unsigned receipt") + ", which no seal vouches for."}
		grids = append(grids, merged...)
	}
	return write(w, format, []comparison{s.content}, grids...)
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
		out = cmp.Or(grids[0].sheet, &grids[0]).csv()
	default:
		out = align(grids)
	}
	_, err := w.Write(out)
	return err
}
