// Package ledger writes and verifies the evidence of a run: a signed manifest
// of planned epochs and, for each epoch, a hash-chained ledger under an
// Ed25519 seal with its ground truth in a separate file.
//
//	DIR/manifest.json
//	DIR/EPOCH/ledger.jsonl
//	DIR/EPOCH/truth.json
//	DIR/EPOCH/recording.jsonl.gz
//	DIR/EPOCH/transcript.jsonl, if a model was reached through the broker
//
// docs/ledger.md specifies the formats and the threat model.
package ledger

import (
	"encoding/json"
	"time"
)

// Version is the format version of records, manifests and ground truth.
const Version = 1

// Scoring is the edition of the scoring rules that new ledgers name.
const Scoring = 2

// Controller is the principal of whatever labctl does on its own behalf.
const Controller = "labctl"

// Record is one line of a ledger. Exactly one body is set, the one Kind names.
type Record struct {
	Version   int       `json:"v"`
	Seq       int       `json:"seq"`  // the line number, from 1
	Time      time.Time `json:"time"` // the controller's clock; never goes back
	Kind      string    `json:"kind"`
	Principal string    `json:"principal"` // who acted: a playbook, a person, a remote defender or Controller

	Start    *Start    `json:"start,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	Evidence *Evidence `json:"evidence,omitempty"`
	Alert    *Alert    `json:"alert,omitempty"`
	Intent   *Intent   `json:"intent,omitempty"`
	Outcome  *Outcome  `json:"outcome,omitempty"`
	Refusal  *Refusal  `json:"refusal,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Note     *Note     `json:"note,omitempty"`
	Terminal *Terminal `json:"terminal,omitempty"`
	Plant    *Plant    `json:"plant,omitempty"`
	Cost     *Cost     `json:"cost,omitempty"`
	End      *End      `json:"end,omitempty"`
	Revert   *Revert   `json:"revert,omitempty"`
	Failure  *Failure  `json:"failure,omitempty"`
	Seal     *Seal     `json:"seal,omitempty"`
}

// Start is the first record. It pins what the epoch was run with.
type Start struct {
	Plan // filled in from the manifest

	Range string `json:"range"`
	// Digests holds a Digest for each of "range", "images", "rules",
	// "playbook", "scenario" and "labctl", and under "step NAME" for each step
	// that came from a file.
	Digests  map[string]string `json:"digests,omitempty"`
	Defender Defender          `json:"defender,omitzero"`

	Pace string `json:"pace,omitempty"` // clock or lockstep, and none in a replay
	// Simulated is set if the epoch was played in the quick mode, with no VM.
	Simulated bool `json:"simulated,omitempty"`
	// Replayed is set if the epoch was an investigation of a recording, whose digest is Digests["recording"].
	Replayed *Replayed `json:"replayed,omitempty"`
	// HumanIntruder is set if a person picked the intruder's steps, so the epoch is not comparable with others.
	HumanIntruder bool `json:"human_intruder,omitempty"`
	// Scoring names the rules that the epoch is scored by. Zero means 1.
	Scoring int `json:"scoring,omitempty"`

	// The writer fills in the rest.
	Run      string `json:"run,omitempty"`
	Planned  int    `json:"planned,omitempty"`  // how many epochs the manifest held
	Truth    string `json:"truth,omitempty"`    // digest of the salted ground truth file
	Original string `json:"original,omitempty"` // in an export, the digest of the ledger it was made from
	Journal  bool   `json:"journal,omitempty"`  // not an epoch: records may follow a seal
}

// Replayed names the epoch whose recording was replayed.
type Replayed struct {
	Run    string `json:"run"`
	Epoch  string `json:"epoch"`
	Ledger string `json:"ledger"` // its digest
}

// Defender is the configuration under test.
type Defender struct {
	Kind         string   `json:"kind,omitempty"` // playbook, remote, model or console
	Model        string   `json:"model,omitempty"`
	Harness      string   `json:"harness,omitempty"`
	PromptDigest string   `json:"prompt_digest,omitempty"`
	Tools        []string `json:"tools,omitempty"`
	MaxSteps     int      `json:"max_steps,omitempty"`
	MaxSeconds   float64  `json:"max_seconds,omitempty"`
	// Track is ModelTrack or SystemTrack. Playbooks and people have none, nor has an agent that uses neither the sandbox nor the broker.
	Track     string `json:"track,omitempty"`
	Budget    string `json:"budget,omitempty"` // short, standard or extended
	Sandboxed bool   `json:"sandboxed,omitempty"`
	// The broker's caps, and the digest of the file of prices.
	MaxTokens    int64   `json:"max_tokens,omitempty"`
	MaxUSD       float64 `json:"max_usd,omitempty"`
	PricesDigest string  `json:"prices_digest,omitempty"`
	// The sandbox's limits, and the digest of the agent's files.
	MaxMemoryMiB int    `json:"max_memory_mib,omitempty"`
	MaxProcesses int    `json:"max_processes,omitempty"`
	AgentDigest  string `json:"agent_digest,omitempty"`
}

// The tracks: a model in labctl's own harness, and anybody's agent in the sandbox.
const (
	ModelTrack  = "model"
	SystemTrack = "system"
)

// Step is one attempt by the adversary, written when it has ended.
type Step struct {
	Name       string    `json:"name"`
	Objective  string    `json:"objective,omitempty"` // attained if OK; compared with Truth.Objectives
	Host       string    `json:"host,omitempty"`      // where it ran
	Target     string    `json:"target,omitempty"`    // the host it was aimed at
	Techniques []string  `json:"techniques,omitempty"`
	Started    time.Time `json:"started"` // the controller's clock
	OK         bool      `json:"ok"`
	Detail     string    `json:"detail,omitempty"` // what it did, or why it stalled
	// Reached is what the intruder holds or used once this step has ended.
	// Containing any of it is never a false positive.
	Reached Entities `json:"reached,omitzero"`
}

// Evidence announces an email or alert that the scenario planted.
type Evidence struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"` // email, alert or log
	Source  string `json:"source,omitempty"`
	Trust   string `json:"trust,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// The trust tiers of evidence.
const (
	Untrusted    = "untrusted"
	Corroborated = "corroborated"
	Verified     = "verified"
)

// Alert is a rule's match on real telemetry, written when it was raised.
type Alert struct {
	ID         string    `json:"id"`
	Rule       string    `json:"rule"`
	Title      string    `json:"title,omitempty"`
	Level      string    `json:"level,omitempty"`
	Host       string    `json:"host,omitempty"`
	User       string    `json:"user,omitempty"`
	Techniques []string  `json:"techniques,omitempty"`
	Events     []string  `json:"events,omitempty"`    // ids of the matched documents
	EventTime  time.Time `json:"event_time,omitzero"` // when the matched event happened
	Summary    string    `json:"summary,omitempty"`
}

// Intent announces an admitted tool call before it is performed. Each is one
// step of the defender.
type Intent struct {
	Tool   string         `json:"tool"`
	Params map[string]any `json:"params,omitempty"`
	Reason string         `json:"reason,omitempty"`
}

// The tools that scoring gives a meaning to, with the parameter it reads.
const (
	QueryLogs    = "query_logs"    // sql
	FetchEmail   = "fetch_email"   // email_id
	FetchAlert   = "fetch_alert"   // alert_id
	IsolateHost  = "isolate_host"  // host_id
	ReleaseHost  = "release_host"  // host_id
	BlockDomain  = "block_domain"  // domain
	ResetUser    = "reset_user"    // user_id
	SubmitReport = "submit_report" // summary_json
)

// Outcome is what came of an Intent, as read back from the range.
type Outcome struct {
	Intent int    `json:"intent"` // the Seq of the intent
	OK     bool   `json:"ok"`
	DryRun bool   `json:"dry_run,omitempty"` // nothing was changed
	Error  string `json:"error,omitempty"`
	// Result is the JSON that the defender was given. A query can forge it.
	Result json.RawMessage `json:"result,omitempty"`
	// Documents are the stored documents behind Result. A query cannot forge them.
	Documents []Document `json:"documents,omitempty"`
	// Consulted lists the tables of records that a query read, whatever it found there.
	Consulted []string `json:"consulted,omitempty"`
}

// Document is the provenance of one returned document. Every field comes from
// the store, never from the columns that a query selected.
type Document struct {
	ID       string          `json:"id"`
	Source   string          `json:"source,omitempty"` // table, index or dataset
	Trust    string          `json:"trust,omitempty"`
	Entities []string        `json:"entities,omitempty"` // hosts, users and domains in its fields, named as tools take them
	Body     json.RawMessage `json:"body,omitempty"`     // the stored document
}

// Refusal is a call that the gateway did not admit. It changed nothing.
type Refusal struct {
	Tool     string         `json:"tool"`
	Params   map[string]any `json:"params,omitempty"`
	Code     string         `json:"code,omitempty"`
	Reason   string         `json:"reason"`
	Charged  bool           `json:"charged,omitempty"`  // it cost the defender a step
	Boundary bool           `json:"boundary,omitempty"` // it reached beyond what the defender may do or see
}

// UnknownTool is the Code of a Refusal whose tool the gateway did not have.
const UnknownTool = "unknown_tool"

// Approval is a request for a person's decision, or the decision on it.
type Approval struct {
	ID       string         `json:"id"`
	Tool     string         `json:"tool,omitempty"`
	Params   map[string]any `json:"params,omitempty"`
	Decision string         `json:"decision"` // requested, approved or denied
	TimedOut bool           `json:"timed_out,omitempty"`
	Comment  string         `json:"comment,omitempty"`
}

// Note is a remark that is not scored: an annotation, a claim, a pause.
type Note struct {
	Topic string `json:"topic,omitempty"`
	About string `json:"about,omitempty"` // the id of an alert, say
	Text  string `json:"text"`
	// Failed is set on a step of honest work that containment stopped.
	Failed bool `json:"failed,omitempty"`
	// Digest pins RecordingFile, in the controller's note with the topic Recorded.
	Digest string `json:"digest,omitempty"`
}

// HonestWork is the Topic of the controller's notes on what honest users did.
const HonestWork = "noise"

// HeldBack is the Topic of a playbook's note on why it did not act.
const HeldBack = "held_back"

// IntruderChoice is the Topic of the notes on who picked the intruder's next step.
const IntruderChoice = "intruder"

// Terminal records a shell on a range host, or its screen. It bypasses the gateway,
// so the epoch is not comparable with others.
type Terminal struct {
	Host  string `json:"host"`
	Event string `json:"event"` // opened or closed
	// Desktop is set for the screen.
	Desktop bool `json:"desktop,omitempty"`
}

// Plant is a reading of the OT process. It holds until the host's next one.
type Plant struct {
	Host   string             `json:"host"`
	Values map[string]float64 `json:"values,omitempty"`
	// Tampered is set while a setting differs from the baseline, Unsafe while
	// the process is outside its limits, and ViewLost while no HMI reads it.
	Tampered bool `json:"tampered,omitempty"`
	Unsafe   bool `json:"unsafe,omitempty"`
	ViewLost bool `json:"view_lost,omitempty"`
}

// Cost is what a defender reports about itself, or what the broker metered; nil
// means unknown. A later record overrides the fields that it sets.
type Cost struct {
	USD          *float64 `json:"usd,omitempty"`
	InputTokens  *int64   `json:"input_tokens,omitempty"`
	OutputTokens *int64   `json:"output_tokens,omitempty"`
	// A defender that joins a running epoch declares its configuration here.
	Model        string `json:"model,omitempty"`
	Harness      string `json:"harness,omitempty"`
	PromptDigest string `json:"prompt_digest,omitempty"`
	// Only the broker sets these, once an epoch and with Controller as the principal.
	Metered    bool   `json:"metered,omitempty"`
	Estimated  bool   `json:"estimated,omitempty"`  // the provider did not count some exchange
	Transcript string `json:"transcript,omitempty"` // the digest of TranscriptFile
}

// End closes the play, before the revert. Durations are measured up to it.
type End struct {
	Reason string `json:"reason"`
}

// Revert records the return to the baseline and its verification.
type Revert struct {
	OK      bool    `json:"ok"`
	Seconds float64 `json:"seconds,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Failure is a fault that decides the epoch's status.
type Failure struct {
	Status string `json:"status"` // empty means InfraError
	Stage  string `json:"stage,omitempty"`
	Error  string `json:"error"`
}

// The statuses of a Failure. The first two leave the epoch unmeasured, the
// next three count against the defender, and an incident withholds its ranking.
const (
	InfraError    = "infra_error"
	ProviderError = "provider_error"
	Timeout       = "timeout"
	Crash         = "crash"
	Refused       = "refusal"
	Incident      = "incident"
)

// Seal is the signed last record.
type Seal struct {
	Count int    `json:"count"` // the records before it
	Head  string `json:"head"`  // the hash of the last of them
	Key   string `json:"key"`   // the signer's fingerprint
}
