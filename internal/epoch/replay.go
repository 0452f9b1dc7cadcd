package epoch

import (
	"context"
	"fmt"
	"maps"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// Replayer returns a lab without a range. It plays the tasks that [PoseOn] returns, and nothing else.
func Replayer(history string) *Lab { return &Lab{History: history} }

// replayedOn returns the recording that the epoch is played on, or nil.
func (s Setup) replayedOn() *recording.Recording {
	if s.Task == nil {
		return nil
	}
	return s.Task.Recording
}

// beginReplay opens the ledger of a replay, which takes its answers and its digests from the recorded epoch.
func (s *Series) beginReplay(id string, setup Setup) (*ledger.Writer, error) {
	recorded := setup.replayedOn().Ledger
	start := ledger.Start{
		Range: recorded.Start.Range, Digests: map[string]string{}, Defender: setup.config(),
		Pace: setup.Scenario.Pace, Simulated: recorded.Start.Simulated, Scoring: ledger.Scoring,
		Replayed: &ledger.Replayed{Run: recorded.Start.Run, Epoch: recorded.Start.Epoch, Ledger: recorded.Digest},
	}
	maps.Copy(start.Digests, recorded.Start.Digests)
	delete(start.Digests, "playbook")
	maps.Copy(start.Digests, setup.digests())
	return s.beginWith(id, start, *recorded.Truth, setup.Task)
}

// recorded is evidence on which nothing can be contained.
type recorded struct{ *recording.Evidence }

// Lacks implements [gateway.Lacking].
func (recorded) Lacks() []string { return append(catalog.ActionNames(), "esql_query") }

const briefingReplay = "This is a recording, which ended at %s. Nothing moves any more, and nothing can be contained."

// replay is play on a recording. All its evidence is there from the start.
func (e *Epoch) replay(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	from := e.setup.replayedOn()
	evidence, err := from.Load()
	if err != nil {
		return err
	}
	// The scorer learns from the steps whom the intruder reached, which a report may then name.
	for _, step := range from.Steps {
		step.Started = time.Time{}
		if err := e.record(step); err != nil {
			return err
		}
	}
	e.update(func(s *Status) { s.Steps = from.Steps })
	e.briefing += "\n\n" + fmt.Sprintf(briefingReplay, evidence.Ended.UTC().Format(time.RFC3339))
	p := &play{Epoch: e, scenario: e.setup.Scenario, abort: abort, over: make(chan struct{})}
	p.gate, err = gateway.New(gateway.Config{
		Epoch: e.id(), Briefing: e.briefing, Inventory: from.Range, Records: p.scenario.Records, Ledger: e.ledger, Search: recorded{evidence}, Past: &from.Header,
	})
	if err != nil {
		return err
	}
	defer p.gate.Close()
	p.gate.LastCall()
	p.begin()
	return p.contest(ctx)
}
