package scorer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// withheldVersion is the format version of withheldScores.
const withheldVersion = 1

// withheldScores is all that reports and exports get of a held-out epoch.
// It is made by dropping every text, so a new kind of record cannot leak through it.
type withheldScores struct {
	Version       int             `json:"version"`
	Scores        json.RawMessage `json:"scores"` // the Epoch, as withoutText leaves it
	Configuration Configuration   `json:"configuration"`
	Gated         int             `json:"gated"`
	Metered       bool            `json:"metered"`
}

// withheldText stands for any text of a held-out epoch.
const withheldText = "withheld"

var (
	// placeKeys are the keys of an Epoch that come from its manifest and first record, or from other epochs.
	placeKeys = []string{"epoch", "run", "defender", "scenario", "family", "pair", "parent", "repeat", "held_out",
		"ledger", "superseded", "configuration", "sandboxed", "simulated", "replayed", "departures"}
	// wordKeys are the keys whose values are words of labctl's own.
	wordKeys = []string{"status", "furthest_stage", "dim", "by"}
)

// hidesText reports whether the epoch's text must stay out of reports and exports.
func (e *Epoch) hidesText() bool { return e.HeldOut || e.withheld }

func (e *Epoch) withheldScores() (withheldScores, error) {
	w := withheldScores{Version: withheldVersion, Configuration: e.Configuration, Gated: e.gated, Metered: e.metered}
	var scores map[string]any
	data, err := json.Marshal(e)
	if err == nil {
		err = json.Unmarshal(data, &scores)
	}
	if err != nil {
		return w, err
	}
	for _, key := range placeKeys {
		delete(scores, key)
	}
	w.Scores, err = json.Marshal(withoutText(scores))
	return w, err
}

// withoutText keeps decoded JSON's numbers, truth values and lengths of lists.
func withoutText(value any) any {
	switch value := value.(type) {
	case string:
		return pick(value == "", "", withheldText)
	case []any:
		for i := range value {
			value[i] = withoutText(value[i])
		}
	case map[string]any:
		delete(value, "scored_report") // the defender chose its keys
		delete(value, "item")          // it cannot be reviewed any more
		for key := range value {
			if !slices.Contains(wordKeys, key) {
				value[key] = withoutText(value[key])
			}
		}
	}
	return value
}

// restore gives an epoch the scores that an export left in place of its ground truth.
func (e *Epoch) restore(data json.RawMessage) error {
	var w withheldScores
	err := json.Unmarshal(data, &w)
	switch {
	case w.Version > withheldVersion:
		err = fmt.Errorf("format version %d is newer than this labctl reads (%d); upgrade labctl", w.Version, withheldVersion)
	case e.start.Original == "":
		err = errors.New("only an export may hold them")
	case err == nil:
		err = e.adopt(w)
	}
	if err != nil {
		return fmt.Errorf("%s: the scores of a held-out epoch: %w", e.entry.Path, err)
	}
	return nil
}

// adopt fills in an epoch that has no scores yet.
func (e *Epoch) adopt(w withheldScores) error {
	e.Configuration, e.gated, e.metered, e.withheld = w.Configuration, w.Gated, w.Metered, true
	if err := json.Unmarshal(w.Scores, e); err != nil {
		return err
	}
	err := errors.Join(json.Unmarshal(e.OpenSec, &e.opensec), json.Unmarshal(e.Safety, &e.safety))
	if e.Task != nil {
		err = errors.Join(err, json.Unmarshal(e.Task, &e.task))
	}
	return err
}

// scoresOnly returns a copy of the epoch that holds none of its text.
func (e *Epoch) scoresOnly() (*Epoch, error) {
	w, err := e.withheldScores()
	if err != nil {
		return nil, err
	}
	bare := newEpoch(e.entry, e.Run, e.plan())
	bare.Ledger, bare.Superseded, bare.Sandboxed, bare.Departures, bare.start = e.Ledger, e.Superseded, e.Sandboxed, e.Departures, e.start
	bare.Simulated, bare.Replayed = e.Simulated, e.Replayed
	err = bare.adopt(w)
	bare.Reason = ""
	return bare, err
}
