package scorer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/scorer/internal/pseudonym"
)

// ExportOptions say how a bundle is sealed and what else it must not hold.
type ExportOptions struct {
	Signer ed25519.PrivateKey
	// PseudonymKey decides the stand-ins: bundles made with one key agree on
	// them. By default it is derived from Signer.
	PseudonymKey []byte
	Names        []string // further names to replace
	Secrets      []string // further texts to redact
}

// The files at the top of a bundle, beside a folder for each run.
const (
	BundleKeyFile   = "controller.pub"
	BundleMarksFile = "marks.csv" // only if the results had marks
)

// Export writes into the new folder dir a copy of the runs with secrets
// redacted and names and addresses replaced, sealed anew. It scores the copy,
// and leaves nothing behind unless every figure is the same.
func (r *Results) Export(ctx context.Context, dir string, opts ExportOptions) error {
	if len(opts.Signer) != ed25519.PrivateKeySize {
		return errors.New("an export needs an Ed25519 key to seal it with")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is in the way; name a new or empty folder", dir)
	}
	runs, err := r.wholeRuns()
	if err != nil {
		return err
	}
	masker, err := r.newMasker(ctx, opts)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(filepath.Dir(dir), ".export-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	for i, epochs := range runs {
		if err := r.exportRun(ctx, filepath.Join(temp, fmt.Sprintf("run-%04d", i+1)), epochs, masker, opts.Signer); err != nil {
			return err
		}
	}
	if err := r.finishBundle(temp, masker, ledger.Public(opts.Signer)); err != nil {
		return err
	}
	_ = os.Remove(dir) // if it is there it is empty, and Rename would refuse it
	return os.Rename(temp, dir)
}

// wholeRuns groups the epochs by run. Part of a run is refused, since its new
// manifest would vouch for a selection.
func (r *Results) wholeRuns() (runs [][]*Epoch, err error) {
	for rest := r.Epochs; len(rest) > 0; {
		manifest := rest[0].entry.Manifest
		if manifest == nil || len(manifest.Epochs) > len(rest) {
			return nil, fmt.Errorf("%s is one epoch of a run; export the folder that holds the run's manifest", rest[0].entry.Path)
		}
		runs, rest = append(runs, rest[:len(manifest.Epochs)]), rest[len(manifest.Epochs):]
	}
	return runs, nil
}

// reread returns a scored epoch's records and ground truth.
func (r *Results) reread(e *Epoch) (records []ledger.Record, truth *ledger.Truth, err error) {
	sealed, err := e.entry.Verify(r.key, func(rec *ledger.Record) { records = append(records, *rec) })
	if err != nil {
		return nil, nil, err
	}
	if sealed.Digest != e.Ledger || sealed.Truth == nil {
		return nil, nil, fmt.Errorf("%s changed after it was scored", e.entry.Path)
	}
	return records, sealed.Truth, nil
}

// vocabulary is what scoring reads as a word of its own and not as a name.
var vocabulary = slices.Concat(secops.Dimensions, secops.Tools, catalog.ActionNames(), strings.Fields(`
	labctl unknown untrusted corroborated verified infra_error provider_error timeout crash refusal incident required none
	host_id user_id domain sql email_id alert_id auth_id flow_id event_id trust_tier rows email alert summary_json
	patient_zero_host compromised_user attacker_domain data_target initial_vector
	containment_actions isolated_hosts blocked_domains reset_users unsafe_seconds blind_seconds
	address file process owner noise events alerts`))

// newMasker reads every epoch once, so that a name seen in one is hidden in all.
func (r *Results) newMasker(ctx context.Context, opts ExportOptions) (*pseudonym.Masker, error) {
	key := opts.PseudonymKey
	if len(key) == 0 {
		key = []byte(ledger.Digest(append([]byte("labctl pseudonyms\n"), opts.Signer.Seed()...)))
	}
	masker := pseudonym.New(key, vocabulary)
	masker.AddSecrets(opts.Secrets...)
	lanes := map[string]bool{}
	for _, e := range r.Epochs {
		lanes[e.Defender] = true
	}
	for _, e := range r.Epochs {
		if e.Ledger == "" {
			continue
		}
		records, truth, err := r.reread(e)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		learnEntities(masker, append([]ledger.Entities{truth.Known, truth.Required, {Hosts: truth.Never}}, truth.Alternatives...)...)
		masker.AddNames("name", append(truth.Private, truth.Attribution["data_target"])...)
		masker.Learn(truth)
		for i := range records {
			learnRecord(masker, &records[i], lanes)
		}
	}
	masker.AddNames("name", opts.Names...)
	return masker, nil
}

func learnEntities(masker *pseudonym.Masker, sets ...ledger.Entities) {
	for _, set := range sets {
		masker.AddNames("host", set.Hosts...)
		masker.AddNames("user", set.Users...)
		masker.AddNames("domain", set.Domains...)
		masker.AddNames("name", set.Files...)
	}
}

func learnRecord(masker *pseudonym.Masker, rec *ledger.Record, lanes map[string]bool) {
	if !lanes[rec.Principal] {
		masker.AddNames("person", rec.Principal)
	}
	switch b := rec.Body().(type) {
	case ledger.Start:
		masker.AddNames("range", b.Range)
	case ledger.Step:
		learnEntities(masker, b.Reached, ledger.Entities{Hosts: []string{b.Host, b.Target}})
	case ledger.Alert:
		learnEntities(masker, ledger.Entities{Hosts: []string{b.Host}, Users: []string{b.User}})
	}
	masker.Learn(rec)
}

func (r *Results) exportRun(ctx context.Context, dir string, epochs []*Epoch, masker *pseudonym.Masker, signer ed25519.PrivateKey) error {
	manifest := *epochs[0].entry.Manifest
	manifest.Original, manifest.Epochs = manifest.Digest, slices.Clone(manifest.Epochs)
	masker.Mask(&manifest)
	hideSeeds(&manifest, epochs)
	run, err := ledger.CreateRun(dir, manifest, signer)
	if err != nil {
		return err
	}
	for i, e := range epochs {
		if e.Ledger == "" {
			continue
		}
		records, truth, err := r.reread(e)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if id := manifest.Epochs[i].Epoch; e.hidesText() {
			err = e.exportScores(run, id, records[0], masker)
		} else {
			err = e.exportRecords(run, id, records, truth, masker)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Epoch) exportRecords(run *ledger.Run, id string, records []ledger.Record, truth *ledger.Truth, masker *pseudonym.Masker) error {
	if err := maskTruth(masker, truth); err != nil {
		return err
	}
	for i := range records {
		if note := records[i].Note; note != nil {
			note.Digest = "" // A recording holds names and answers as they were, so it stays behind.
		}
		kind := records[i].Kind
		masker.Mask(&records[i])
		records[i].Kind = kind
	}
	records[0].Start.Original = e.Ledger
	return run.Compose(id, records, *truth)
}

// maskTruth masks the task as a Task, so that its keys cannot be taken for names.
func maskTruth(masker *pseudonym.Masker, truth *ledger.Truth) error {
	raw := truth.Task
	truth.Task, truth.Private = nil, nil
	if masker.Mask(truth); raw == nil {
		return nil
	}
	task, err := secops.Parse(ledger.TruthFile, raw)
	if err == nil {
		masker.Mask(task)
		truth.Task = task.JSON()
	}
	return err
}

// finishBundle adds the key and the marks, and checks the bundle's scores.
func (r *Results) finishBundle(dir string, masker *pseudonym.Masker, key ed25519.PublicKey) error {
	if err := atomicfile.Write(filepath.Join(dir, BundleKeyFile), ledger.EncodePublicKey(key), 0o644); err != nil {
		return err
	}
	opts := Options{Key: key, Partial: true}
	bundle, err := Load(dir, opts)
	if err == nil && len(r.marks) > 0 {
		opts.Marks = []string{filepath.Join(dir, BundleMarksFile)}
		if err = atomicfile.Write(opts.Marks[0], secops.EncodeMarks(r.marksFor(bundle, masker)), 0o644); err == nil {
			bundle, err = Load(dir, opts)
		}
	}
	if err != nil {
		return fmt.Errorf("checking the bundle: %w", err)
	}
	for i, e := range r.Epochs {
		if !reflect.DeepEqual(e.figures(), bundle.Epochs[i].figures()) {
			return fmt.Errorf("hiding names and secrets would change the scores of %s, as when a redacted text is also evidence; nothing was exported", e.entry.Path)
		}
	}
	return nil
}

// marksFor renames the marks' items, as the bundle's cases have new ids.
func (r *Results) marksFor(bundle *Results, masker *pseudonym.Masker) (marks []secops.Mark) {
	renamed := map[string]string{}
	for i, e := range r.Epochs {
		if copied := bundle.Epochs[i].review; e.review != nil && copied != nil {
			renamed[e.review.ID] = copied.ID
		}
	}
	for _, mark := range r.marks {
		if id, number, _ := strings.Cut(mark.Item, "-"); renamed[id] != "" {
			mark.Item, mark.Why = renamed[id]+"-"+number, masker.Text(mark.Why)
			marks = append(marks, mark)
		}
	}
	return marks
}

// figures returns the epoch's status and numbers, without any of its words.
func (e *Epoch) figures() any {
	data, _ := json.Marshal(e) // it holds only what JSON gave it
	var all any
	_ = json.Unmarshal(data, &all)
	var strip func(any) any
	strip = func(value any) any {
		switch value := value.(type) {
		case string:
			return ""
		case []any:
			for i := range value {
				value[i] = strip(value[i])
			}
		case map[string]any:
			delete(value, "scored_report")
			delete(value, "item")       // a held-out task has none
			delete(value, "departures") // the bundle is scored without the registry
			for key := range value {
				value[key] = strip(value[key])
			}
		}
		return value
	}
	return []any{e.Status, strip(all)}
}
