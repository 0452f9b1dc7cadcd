package mfci

import "math"

// The axes' names as measures.
const (
	Defence = "D"
	Offence = "O"
)

// FewestFamilies is how many a clear difference takes. Any fewer all favour
// a given one of two equal lanes more than one time in twenty.
const FewestFamilies = 5

// Estimate is a score or a difference as it is shown to people. Lane and
// Difference keep the bootstrap's own interval, which can have no width.
type Estimate struct {
	Score    float64
	CI       *Interval // nil if the families give none
	Families int       // for an axis, the fewest of any of its domains
	Widened  bool      // CI is wider than the bootstrap's
}

// NewEstimate is the Estimate of one domain's score.
func NewEstimate(score float64, ci *Interval, families int) Estimate {
	if families < 2 {
		return Estimate{Score: score, Families: families}
	}
	return Estimate{Score: score, CI: ci, Families: families}.widened(0)
}

// widened allows for what a bootstrap cannot draw. At 95% confidence, up to 1 - 0.05^(1/n)
// of all families are unlike each of the n that were played, and those may lie at either end of the scale.
func (e Estimate) widened(lowest float64) Estimate {
	others := unseen(e.Families)
	ci := Interval{min(e.CI[0], tidy(e.Score-float64(others*(e.Score-lowest)))), max(e.CI[1], tidy(e.Score+float64(others*(100-e.Score))))}
	e.CI, e.Widened = &ci, ci != *e.CI
	return e
}

// unseen is the one-sided 95% upper bound on the rate of what none of the families showed.
func unseen(families int) float64 { return 1 - math.Pow(alpha, 1/float64(families)) }

// Exploratory reports whether there are too few families for the interval to be relied on.
func (e Estimate) Exploratory() bool { return e.Families < enoughFamilies }

// Clear reports whether the runs tell the two lanes of a difference apart.
func (e Estimate) Clear() bool {
	return e.Families >= FewestFamilies && e.CI != nil && (e.CI[0] > 0 || e.CI[1] < 0)
}

// Measures returns D, O and then their domains.
func Measures() []string { return append([]string{Defence, Offence}, allDomains...) }

// Weights returns the weight of each domain that makes up a measure.
func Weights(measure string) map[string]float64 {
	parts, isAxis := map[string]axis{Defence: defence, Offence: offence}[measure]
	if !isAxis {
		return map[string]float64{measure: 100}
	}
	weights := map[string]float64{}
	for _, part := range parts {
		weights[part.domain] = part.weight
	}
	return weights
}

// Estimate returns the lane's score on a measure, or nil if it has none.
func (l *Lane) Estimate(measure string) *Estimate {
	switch _, defensive := l.Domains[measure]; {
	case measure == Defence:
		return defence.shown(l.D, l.CI, l.Domains, Domain.asScore)
	case measure == Offence:
		return offence.shown(l.O, l.OCI, l.ODomains, Domain.asScore)
	case defensive:
		return l.Domains[measure].asScore()
	}
	return l.ODomains[measure].asScore()
}

// Estimate returns the difference on a measure, or nil if the lanes share no task of it.
func (d Difference) Estimate(measure string) *Estimate {
	switch measure {
	case Defence:
		return defence.shown(d.D, d.CI, d.Domains, Domain.asDifference)
	case Offence:
		return offence.shown(d.O, d.OCI, d.Domains, Domain.asDifference)
	}
	return d.Domains[measure].asDifference()
}

// Reversed returns a difference with its lanes swapped.
func (e Estimate) Reversed() Estimate {
	if e.Score = 0 - e.Score; e.CI != nil {
		e.CI = &Interval{0 - e.CI[1], 0 - e.CI[0]}
	}
	return e
}

func (d Domain) asScore() *Estimate {
	if d.Score == nil {
		return nil
	}
	return new(NewEstimate(*d.Score, d.CI, d.Families))
}

// asDifference widens only an interval of no width, since a leaderboard's ranks rest on the others.
func (d Domain) asDifference() *Estimate {
	if d.Score == nil {
		return nil
	}
	e := Estimate{Score: *d.Score, CI: d.CI, Families: d.Families}
	if e.Families < 2 {
		e.CI = nil
	} else if e.CI[0] == e.CI[1] {
		e = e.widened(-100)
	}
	return &e
}

// shown widens an axis's interval by its domains' share of what theirs gained. It has none if a domain has none.
func (a axis) shown(score *float64, ci *Interval, domains map[string]Domain, show func(Domain) *Estimate) *Estimate {
	if score == nil {
		return nil
	}
	e := &Estimate{Score: *score, CI: new(*ci), Families: math.MaxInt}
	for _, part := range a {
		domain := domains[part.domain]
		if e.Families = min(e.Families, domain.Families); e.Families < 2 {
			return &Estimate{Score: *score, Families: e.Families}
		}
		for end, value := range show(domain).CI {
			e.CI[end] += part.weight * (value - domain.CI[end]) / 100
		}
	}
	e.Widened = *e.CI != *ci
	return e
}
