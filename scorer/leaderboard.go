package scorer

import (
	"cmp"
	"fmt"
	"html/template"
	"io"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/board"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// leaderboardVersion is the format version of a leaderboard as JSON.
const leaderboardVersion = 1

// Leaderboard ranks the defenders of many runs, like with like. docs/leaderboard.md has the rules.
type Leaderboard struct {
	content leaderboardContent
}

type leaderboardContent struct {
	Version int            `json:"version"`
	Seed    uint64         `json:"seed"`
	Keys    []string       `json:"keys"` // the fingerprints that the seals were verified with
	Boards  []*board.Board `json:"boards"`
}

// LeaderboardOptions say how runs are compared.
type LeaderboardOptions struct {
	Seed uint64 // the bootstrap's
	// Pool takes a defender's runs as parts of one set. Otherwise each run is a set of its own.
	Pool bool
}

// NewLeaderboard ranks the defenders of all the results.
func NewLeaderboard(opts LeaderboardOptions, all ...*Results) (*Leaderboard, error) {
	var epochs []board.Epoch
	var keys []string
	pathOf := map[string]string{}
	for _, r := range all {
		keys = append(keys, ledger.Fingerprint(r.key))
		for i, receipt := range r.receipts() {
			e := r.Epochs[i]
			if other, twice := pathOf[receipt.RunID]; twice {
				return nil, fmt.Errorf("%s and %s are the same epoch, which would count twice", other, e.entry.Path)
			}
			pathOf[receipt.RunID] = e.entry.Path
			epochs = append(epochs, r.boardEpoch(e, receipt))
		}
	}
	boards, err := board.Build(epochs, opts.Seed, opts.Pool)
	if err != nil {
		return nil, err
	}
	return &Leaderboard{leaderboardContent{leaderboardVersion, opts.Seed, distinct(keys), boards}}, nil
}

func (r *Results) boardEpoch(e *Epoch, receipt mfci.Receipt) board.Epoch {
	epoch := board.Epoch{Run: e.Run, Start: e.start, Receipt: receipt, Metered: e.metered, Registry: r.registry}
	if c := e.Configuration; !e.Superseded {
		epoch.Player = board.Player{Model: c.Model, Harness: c.Harness, PromptDigest: c.PromptDigest, PlaybookDigest: c.PlaybookDigest}
	}
	if e.standsForPair {
		epoch.PairPassed = e.PairPassed
	}
	return epoch
}

// Write writes a table for each board, one JSON object, or a line of CSV for each row.
func (l *Leaderboard) Write(w io.Writer, format Format) error {
	if format != Table {
		return write(w, format, []leaderboardContent{l.content}, leaderboardCSV(l.content.Boards))
	}
	var parts []string
	for _, b := range l.content.Boards {
		parts = append(parts, printable(boardTitle(b))+"\n"+printable(strings.Join(boardTerms(b), "; "))+"\n"+string(align([]grid{boardGrid(b)})))
	}
	_, err := io.WriteString(w, cmp.Or(strings.Join(parts, "\n"), "No defender to rank: these runs hold only controls, or no epoch that was played.\n"))
	return err
}

// WritePage writes one HTML page that needs no other file and runs no script.
func (l *Leaderboard) WritePage(w io.Writer) error {
	return writePage(w, "leaderboard.html", l.content, template.FuncMap{
		"boardTitle": boardTitle, "boardTerms": boardTerms, "rank": rankText, "costSource": costSource, "tokens": tokens,
	})
}

func boardTitle(b *board.Board) string {
	title := pick(b.Track == board.Human, "Human cohort", strings.ToUpper(b.Track[:1])+b.Track[1:]+" track")
	return fmt.Sprintf("%s: %s, %s", title, cmp.Or(b.Registry, b.Set+" set"), setName(b.HeldOut))
}

// boardTerms lists the rest of what a board's rows have in common.
func boardTerms(b *board.Board) []string {
	terms := []string{
		pick(b.Simulated, "simulated range", "real range"), words(b.Domain), "pace " + b.Pace, "budget " + b.Budget,
		fmt.Sprintf("%s (%.8s)", count(b.Scenarios, "scenario"), strings.TrimPrefix(b.SetDigest, "sha256:")), fmt.Sprint("scoring edition ", b.Scoring),
	}
	if b.Replayed {
		terms = append([]string{"replayed"}, terms...)
	}
	if b.Track == ledger.SystemTrack {
		terms = append([]string{pick(b.Sandboxed, "sandboxed", "unsandboxed")}, terms...)
	}
	return terms
}

func rankText(row *board.Row) string { return pick(row.Tied, "=", "") + number(row.Rank) }

// costSource says who counted a row's tokens and dollars, if anybody did.
func costSource(row *board.Row) string {
	if row.Cost.USD.Known == nil && row.Cost.InputTokens.Known == nil && row.Cost.OutputTokens.Known == nil {
		return ""
	}
	return pick(row.Metered, "metered", "self-reported")
}

// tokens returns a row's input and output tokens together, if every epoch has both.
func tokens(row *board.Row) *float64 {
	if in, out := row.Cost.InputTokens.Total, row.Cost.OutputTokens.Total; in != nil && out != nil {
		return new(*in + *out)
	}
	return nil
}
