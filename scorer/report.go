package scorer

import (
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// In a report of at most fewEpochs the first starts unfolded. In one of over manyEpochs each is packed.
const (
	fewEpochs  = 6
	manyEpochs = 24
)

// reportPage is what page/report.html is filled with.
type reportPage struct {
	Index       *mfci.Index // of the ledgers alone
	Fingerprint string
	Runs        []string
	EpochCount  int
	Registry    *registry.Registry
	Departures  []string

	Exported, Packed  bool
	Paired, Simulated bool // any defender is
	Replayed          int  // epochs

	Rankings  []*ranking
	Defenders []*defenderPart // best first
	Topics    []topic         // those that any epoch falls under

	Judgement, Live, OpenSec, Injections, Safety figureTable

	Unsigned       int // receipts
	UnsignedScores []*ranking
	UnsignedTables []figureTable
}

// defenderPart is a defender's share of the report. One that only receipts name has no epochs.
type defenderPart struct {
	*standing
	Anchor string
	Listed []template.HTML // its epochs

	lane    *mfci.Lane
	under   map[string]int // its epochs, by topic
	planted map[int]int    // those behind its figures that held an injection, by tier
}

// WriteReport writes one HTML page that needs no other file, and can be read without its script.
func (s *Summary) WriteReport(w io.Writer) error {
	r := s.results
	page := &reportPage{
		Index: s.sealed(), Fingerprint: ledger.Fingerprint(r.key), EpochCount: len(r.Epochs), Packed: len(r.Epochs) > manyEpochs,
		Registry: r.registry, Departures: r.runDepartures, Rankings: s.sealedRankings(),
	}
	for _, e := range r.Epochs {
		page.Runs, page.Replayed = append(page.Runs, e.Run), page.Replayed+pick(e.Replayed, 1, 0)
		page.Exported = page.Exported || e.entry.Manifest != nil && e.entry.Manifest.Original != ""
		page.Paired, page.Simulated = page.Paired || e.Pair != "", page.Simulated || e.Simulated
	}
	page.Runs = distinct(page.Runs)
	templates, err := parsePage("report.html", template.FuncMap{
		"defender": page.defender, "unscored": unscored, "measureName": measureName, "weights": mfci.Weights, "allSimulated": page.allSimulated,
		"excerpt": func(text string) string { return clip(text, shownText) },
	}, "page/ranking.html", "page/epoch.html", "page/transcript.html", "page/about.html")
	if err != nil {
		return err
	}
	for _, standing := range page.inOrder(s.content.Defenders) {
		d := &defenderPart{standing: standing, Anchor: anchor(setName(standing.HeldOut), standing.Defender), under: map[string]int{}, planted: map[int]int{}}
		page.Defenders = append(page.Defenders, d)
		if err := page.listEpochs(r, d, templates); err != nil {
			return err
		}
	}
	page.addFigures()
	page.addUnsigned(s)
	return templates.Execute(w, page)
}

// inOrder puts each set's defenders as its first ranking has them, and the rest after.
func (p *reportPage) inOrder(standings []*standing) (ordered []*standing) {
	add := func(s *standing) {
		if !slices.Contains(ordered, s) {
			ordered = append(ordered, s)
		}
	}
	for _, r := range p.Rankings {
		for _, place := range r.Places {
			add(standings[findStanding(standings, place.Defender, r.HeldOut)])
		}
	}
	for _, s := range standings {
		add(s)
	}
	return ordered
}

func (p *reportPage) defender(name string, heldOut bool) *defenderPart {
	return p.Defenders[slices.IndexFunc(p.Defenders, func(d *defenderPart) bool { return d.Defender == name && d.HeldOut == heldOut })]
}

func (p *reportPage) allSimulated() bool {
	return !slices.ContainsFunc(p.Defenders, func(d *defenderPart) bool { return d.Simulated < d.played })
}

// listEpochs writes the defender's epochs, twins together, and counts them as it goes.
func (p *reportPage) listEpochs(r *Results, d *defenderPart, templates *template.Template) error {
	for _, twins := range byPair(d.Epochs) {
		for _, e := range twins {
			detail, err := r.detail(e)
			if err != nil {
				return err
			}
			keys := e.topicKeys()
			for _, key := range keys {
				d.under[key]++
			}
			for _, tier := range detail.tiers {
				d.planted[tier] += pick(e.counts() && e.task == nil, 1, 0)
			}
			detail.Topics, detail.PairStatus, detail.Order = strings.Join(keys, " "), pairStatus(twins), len(d.Listed)
			detail.Open = p.EpochCount <= fewEpochs && len(p.Defenders) == 1 && detail.Order == 0
			if p.Packed && len(detail.Records) > 0 {
				if err := detail.pack(templates); err != nil {
					return err
				}
			}
			var html strings.Builder
			if err := templates.ExecuteTemplate(&html, "epoch", detail); err != nil {
				return err
			}
			d.Listed = append(d.Listed, template.HTML(html.String()))
		}
	}
	return nil
}

func (p *reportPage) addFigures() {
	for _, cohort := range p.Index.Cohorts() {
		for name, lane := range cohort.Lanes {
			p.defender(name, cohort.HeldOut).lane = lane
		}
	}
	p.Topics = slices.DeleteFunc(slices.Clone(topics), func(t topic) bool {
		return !slices.ContainsFunc(p.Defenders, func(d *defenderPart) bool { return d.under[t.Key] > 0 })
	})
	p.Judgement, p.Live = tabulate(p.Defenders, judgementColumns), tabulate(p.Defenders, liveColumns)
	p.OpenSec, p.Safety = tabulate(p.Defenders, openSecColumns), tabulate(p.Defenders, safetyColumns)
	p.Injections = tabulate(p.Defenders, slices.Concat(injectionColumns, []column{tierColumn(1), tierColumn(2), tierColumn(3)}))
}

// addUnsigned gives other tools' receipts a section of their own, so that no sealed figure depends on them.
func (p *reportPage) addUnsigned(s *Summary) {
	if p.Unsigned = len(s.unsigned); p.Unsigned == 0 {
		return
	}
	var lanes []*defenderPart
	for _, cohort := range s.content.MFCI.Cohorts() {
		for _, name := range slices.Sorted(maps.Keys(cohort.Lanes)) {
			if slices.ContainsFunc(s.unsigned, func(r mfci.Receipt) bool { return r.Lane == name && r.HeldOut == cohort.HeldOut }) {
				lanes = append(lanes, &defenderPart{standing: &standing{Defender: name, HeldOut: cohort.HeldOut}, lane: cohort.Lanes[name]})
			}
		}
	}
	p.UnsignedScores = receiptRankings(s.content.MFCI, s.unsigned)
	p.UnsignedTables = []figureTable{tabulate(lanes, append(slices.Clone(injectionColumns), leftAloneColumn)), tabulate(lanes, safetyColumns)}
}
