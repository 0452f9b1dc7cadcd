package scorer

import (
	"path/filepath"
	"slices"

	"labctl.invalid/labctl.git/internal/ledger"
)

// What a report shows of one transcript. Its file holds the rest.
const (
	shownTurns    = 300
	shownMessages = 50 // the last of one turn
	shownText     = 8000
)

// turn is one exchange with the model, as the report shows it.
type turn struct {
	ledger.Exchange
	At      float64 // when the request came, in seconds since the epoch began
	Omitted int     // messages
}

// addTranscript reads the epoch's transcript, and ties each of the defender's
// events to the last turn that had begun by then.
func (d *epochDetail) addTranscript(records []ledger.Record) error {
	if d.transcript == "" {
		return nil
	}
	exchanges, err := ledger.ReadTranscript(filepath.Dir(d.entry.Path), d.transcript)
	if err != nil {
		return err
	}
	d.OmittedTurns = max(0, len(exchanges)-shownTurns)
	for i, exchange := range exchanges[:len(exchanges)-d.OmittedTurns] {
		omitted := max(0, len(exchange.Messages)-shownMessages)
		exchange.Seq, exchange.Messages = i+1, exchange.Messages[omitted:]
		d.Turns = append(d.Turns, turn{exchange, seconds(records[0].Time, exchange.Time), omitted})
	}
	d.TurnOf = map[int]int{}
	for _, event := range d.Events {
		rec := records[event.Records[0]-1]
		begun := slices.IndexFunc(exchanges, func(e ledger.Exchange) bool { return e.Time.After(rec.Time) })
		if begun = pick(begun < 0, len(exchanges), begun); event.Side == defenderSide && begun <= shownTurns {
			d.TurnOf[rec.Seq] = begun
		}
	}
	return nil
}
