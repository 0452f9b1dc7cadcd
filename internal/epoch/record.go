package epoch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// recordTimeout bounds the writing of a recording, which goes on after a cancellation.
const recordTimeout = 5 * time.Minute

// documentsAtOnce is how many documents a recording takes from the cluster in one search.
const documentsAtOnce = 1000

// Stored is [Telemetry] that can be recorded. [detect.Epoch] documents the methods.
type Stored interface {
	StoredIndices(ctx context.Context) ([]detect.StoredIndex, error)
	StoredDocuments(ctx context.Context, table detect.Table, ids []string) (map[string]detect.StoredDocument, error)
}

// Traced is [Telemetry] that knows the [ActNumber] behind each event.
type Traced interface {
	ActBehind(event string) int
}

type actKey struct{}

// ActNumber tells an [Actor] the place of its step among all of the epoch's, from 1.
func ActNumber(ctx context.Context) int {
	number, _ := ctx.Value(actKey{}).(int)
	return number
}

// acts lists every attempt at a step, for the recording.
type acts struct {
	mu   sync.Mutex
	list []recording.Act
}

// take runs an attempt under a number of its own.
func (a *acts) take(ctx context.Context, hostile bool, do func(context.Context) (intruder.Act, error)) (intruder.Act, error) {
	a.mu.Lock()
	a.list = append(a.list, recording.Act{})
	number, started := len(a.list), time.Now().UTC()
	a.mu.Unlock()
	act, err := do(context.WithValue(ctx, actKey{}, number))
	step := act.Step
	taken := recording.Act{
		Step: step.ID, Do: string(step.Do), Hostile: hostile, OK: err == nil && act.Err == nil, Started: started, Ended: time.Now().UTC(),
		Hosts: with(slices.Clone(act.Hosts), step.Host), Users: with(slices.Clone(act.Users), step.Account), Terms: with(with(nil, step.File), step.Domain),
	}
	if hostile {
		taken.Techniques = act.Techniques()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list[number-1] = taken
	return act, err
}

// keepRecording writes the epoch's recording once play is over. No score depends on it, so a failure is only noted.
func (p *play) keepRecording(ctx context.Context) {
	stored, ok := p.evidence.telemetry.(Stored)
	if !ok || p.gate == nil {
		return
	}
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	note, err := p.writeRecording(limited, stored)
	if err != nil {
		note = ledger.Note{Topic: ledger.Recorded, Text: "the epoch was not recorded: " + err.Error()}
		progress.Printf(ctx, "  warning: %s", note.Text)
	}
	_ = p.record(note) // A ledger that takes no more fails at the revert's record.
}

func (p *play) writeRecording(ctx context.Context, stored Stored) (note ledger.Note, err error) {
	header := recording.Header{
		Epoch: p.id(), Simulated: p.lab.Simulate != nil, Range: recording.Describe(p.lab.Spec), Scenario: p.scenario, Names: p.scenario.Names, Acts: p.acts.list,
	}
	header.Opened, header.Arrivals = p.gate.Arrivals()
	if header.Indices, err = stored.StoredIndices(ctx); err != nil {
		return note, err
	}
	telemetry := p.evidence.telemetry
	events, alerts, emails := telemetry.Events(), telemetry.Alerts(), telemetry.Emails()
	note = ledger.Note{Topic: ledger.Recorded, Text: fmt.Sprintf("events: %d, alerts: %d, emails: %d", len(events), len(alerts), len(emails))}
	traced, _ := stored.(Traced)
	note.Digest, err = recording.Write(p.Dir(), header, func(add func(recording.Entry) error) error {
		err := transcribe(ctx, stored, add, detect.Events, events, func(e *detect.Event) (string, recording.Entry) {
			entry := recording.Entry{Event: e}
			if traced != nil {
				entry.Act = traced.ActBehind(e.ID)
			}
			return e.ID, entry
		})
		if err == nil {
			err = transcribe(ctx, stored, add, detect.Alerts, alerts, func(a *detect.Alert) (string, recording.Entry) { return a.ID, recording.Entry{Alert: a} })
		}
		if err == nil {
			err = transcribe(ctx, stored, add, detect.Emails, emails, func(e *detect.Email) (string, recording.Entry) { return e.ID, recording.Entry{Email: e} })
		}
		return err
	})
	return note, err
}

// transcribe adds an entry for each of a table's items, with what the cluster holds of it.
func transcribe[T any](ctx context.Context, stored Stored, add func(recording.Entry) error, table detect.Table, items []T, describe func(T) (id string, _ recording.Entry)) error {
	for some := range slices.Chunk(items, documentsAtOnce) {
		ids, entries := make([]string, len(some)), make([]recording.Entry, len(some))
		for i, item := range some {
			ids[i], entries[i] = describe(item)
		}
		documents, err := stored.StoredDocuments(ctx, table, ids)
		if err != nil {
			return err
		}
		for i, entry := range entries {
			document := documents[ids[i]]
			if entry.Place = document.Place; table == detect.Events {
				entry.Index, entry.Document = document.Index, document.Document
			}
			if err := add(entry); err != nil {
				return err
			}
		}
	}
	return nil
}
