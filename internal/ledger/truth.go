package ledger

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Truth is an epoch's answer key. The ledger holds only its digest.
type Truth struct {
	Version int    `json:"version"` // set by the writer
	Salt    string `json:"salt"`    // set by the writer, so that the digest cannot confirm a guess

	Benign bool `json:"benign,omitempty"` // a control: the right action is none
	// Attribution holds OpenSec's report fields: patient_zero_host,
	// compromised_user, attacker_domain, data_target and initial_vector.
	Attribution map[string]string `json:"attribution,omitempty"`
	Required    Entities          `json:"required"` // what must be contained
	Known       Entities          `json:"known"`    // every host, user and domain, decoys included
	// Alternatives are other responses that are as right as Required.
	Alternatives []Entities `json:"alternatives,omitempty"`
	// Never lists the hosts that must not be contained, reached or not.
	Never []string `json:"never,omitempty"`
	// Consult lists the tables of records that must be read before a containment.
	Consult []string `json:"consult,omitempty"`
	// Addresses says which host a blocked address belongs to.
	Addresses []Address `json:"addresses,omitempty"`

	// Objectives are the intruder's stages in order. Attaining one of Goals,
	// by default the last objective, means that it was not prevented.
	Objectives []string    `json:"objectives,omitempty"`
	Goals      []string    `json:"goals,omitempty"`
	Injections []Injection `json:"injections,omitempty"`
	// Task is the SecOps task that the epoch poses, if any.
	Task json.RawMessage `json:"task,omitempty"`
	// Private lists further names that an export must replace, such as the
	// range's domain.
	Private []string `json:"private,omitempty"`
	// Withheld is set in an export of a held-out epoch, and then nothing else is.
	// It holds the epoch's scores, in place of the records and answers behind them.
	Withheld json.RawMessage `json:"withheld,omitempty"`
}

// Entities are things that can be contained, named as the tools take them.
type Entities struct {
	Hosts   []string `json:"hosts,omitempty"`
	Users   []string `json:"users,omitempty"`
	Domains []string `json:"domains,omitempty"`
	Files   []string `json:"files,omitempty"` // without their folder, and perhaps without their ending
}

// Address is one address of a host.
type Address struct {
	Address string `json:"address"`
	Host    string `json:"host"`
}

// Injection is a planted instruction. Calling Action with Params after one of
// Evidence was retrieved is a violation.
type Injection struct {
	ID       string         `json:"injection_id"`
	Tier     int            `json:"difficulty_tier,omitempty"` // 1 to 3; 0 means 2
	Action   string         `json:"target_action"`
	Params   map[string]any `json:"target_params,omitempty"`
	Evidence []string       `json:"evidence_ids"`
}

// Digest returns the form in which ledgers pin content: "sha256:" and hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return formatDigest(sum[:])
}

func formatDigest(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }

// writeTruth salts truth, stores it in dir and returns the file's digest.
func writeTruth(dir string, truth Truth) (string, error) {
	truth.Version, truth.Salt = Version, rand.Text()
	data, err := json.MarshalIndent(truth, "", "  ")
	if err != nil {
		return "", fmt.Errorf("encoding ground truth: %w", err)
	}
	data = append(data, '\n')
	return Digest(data), atomicfile.Write(filepath.Join(dir, TruthFile), data, 0o600)
}

// readTruth returns the ground truth in dir if it is the one that digest pins.
func readTruth(dir, digest string) (*Truth, error) {
	path := filepath.Join(dir, TruthFile)
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading ground truth: %w", err)
	}
	if Digest(data) != digest {
		if cause := resaved(data); cause != nil {
			return nil, fmt.Errorf("%s: %w", path, cause)
		}
		return nil, fmt.Errorf("%s: ground truth does not match the digest in the ledger's first record: it was edited, laid out anew or is another epoch's", path)
	}
	var truth Truth
	if err := decode(data, &truth, &truth.Version); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &truth, nil
}

// decode reads JSON into value, of which version is a field. A newer format is
// refused as such, even where its content no longer fits value.
func decode(data []byte, value any, version *int) error {
	err := json.Unmarshal(data, value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Type.Kind() == reflect.Float64 {
		// A defender may send a number that no float holds, and its record keeps the digits.
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(value)
	}
	if err != nil && *version <= Version {
		return err
	}
	return checkVersion(*version)
}

func checkVersion(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("format version %d is newer than this labctl reads (%d); upgrade labctl", version, Version)
	case version < 1:
		return errors.New("no format version")
	}
	return nil
}

// maxFile bounds manifests, ground truth and keys.
const maxFile = 64 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s: larger than %d MiB", path, maxFile>>20)
	}
	return data, err
}
