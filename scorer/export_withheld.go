package scorer

import (
	"encoding/json"
	"slices"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/pseudonym"
)

// hideSeeds clears the seeds of a run that has a held-out epoch, as its scenarios can be drawn again from any of them.
func hideSeeds(manifest *ledger.Manifest, epochs []*Epoch) {
	if !slices.ContainsFunc(epochs, (*Epoch).hidesText) {
		return
	}
	manifest.Seed = 0
	for i := range manifest.Epochs {
		manifest.Epochs[i].Seed = 0
	}
}

// exportScores seals a held-out epoch's scores in place of its records and its ground truth.
func (e *Epoch) exportScores(run *ledger.Run, id string, first ledger.Record, masker *pseudonym.Masker) error {
	scores, err := e.withheldScores()
	if err != nil {
		return err
	}
	start := *first.Start
	masker.Mask(&start)
	masker.Mask(&scores.Configuration)
	start.Original = e.Ledger
	var truth ledger.Truth
	if truth.Withheld, err = json.Marshal(scores); err != nil {
		return err
	}
	// A labctl that cannot read the scores then takes the epoch for unmeasured.
	notice := ledger.Failure{Status: ledger.InfraError, Stage: "export", Error: "the scenario is held out, and only its scores were exported"}
	return run.Compose(id, []ledger.Record{
		ledger.NewRecord(first.Time, ledger.Controller, start), ledger.NewRecord(first.Time, ledger.Controller, notice),
	}, truth)
}
