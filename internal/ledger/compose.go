package ledger

import (
	"fmt"
	"path/filepath"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Compose writes and seals a planned epoch in one go, from records that keep
// their times and principals. The first must be a start; a seal among them is
// left out. It serves exports, where no action waits on a record.
func (r *Run) Compose(epoch string, records []Record, truth Truth) error {
	if len(records) == 0 || records[0].Start == nil {
		return fmt.Errorf("composing epoch %q: the first record must be a start", epoch)
	}
	start, err := r.prepare(epoch, *records[0].Start)
	if err != nil {
		return err
	}
	if start.Truth, err = writeTruth(r.Dir(epoch), truth); err != nil {
		return err
	}
	var c chain
	var data []byte
	add := func(from Record, body Body) error {
		rec := c.next(from.Time, from.Principal, body)
		line, hash, err := c.encode(rec, r.key)
		if err != nil {
			return fmt.Errorf("composing record %d of epoch %q: %w", rec.Seq, epoch, err)
		}
		c.advance(rec, hash, len(line))
		data = append(data, line...)
		return nil
	}
	err = add(records[0], start)
	for _, rec := range records[1:] {
		if err == nil && rec.Seal == nil {
			err = add(rec, rec.Body())
		}
	}
	if err == nil {
		err = add(Record{Time: records[len(records)-1].Time, Principal: Controller}, c.seal(r.key))
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(r.Dir(epoch), LedgerFile), data, 0o600)
}

// NewRecord returns a record for Compose.
func NewRecord(at time.Time, principal string, body Body) Record {
	return *new(chain).next(at, principal, body)
}
