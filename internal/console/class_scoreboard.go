package console

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"slices"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer"
)

// scoreboard is read afresh from the teams' sealed ledgers, so it outlasts the server.
type scoreboard struct {
	// Rounds has those that every team has finished, oldest first.
	Rounds []*classRound `json:"rounds"`
	// Totals adds up each team's ranked epochs.
	Totals   []*standing `json:"totals"`
	Problems []string    `json:"problems"`
}

// classRound is the epochs that were started together. They alone share a scenario and a seed.
type classRound struct {
	Scenario  string      `json:"scenario"`
	Seed      int64       `json:"seed"`
	Standings []*standing `json:"standings"`

	unfinished bool
}

// standing is a team's place in a round, or in all of them.
type standing struct {
	Team int `json:"team"`
	// Rank is shared by equal teams, and is 0 for a team with no epoch that can be compared.
	Rank   int     `json:"rank"`
	Ranked int     `json:"ranked"` // how many epochs the figures below are of
	Passes int     `json:"passes"`
	Reward float64 `json:"reward"`
	// Score is a round's, and nil if its ledger is missing or fails verification.
	Score *scorer.Epoch `json:"score,omitempty"`
}

func (s *standing) add(score *scorer.Epoch) {
	if score == nil || !score.Comparable || score.Success == nil || score.Reward == nil {
		return
	}
	s.Ranked++
	s.Reward = math.Round((s.Reward+*score.Reward)*1e6) / 1e6 // so that equal sums tie
	if *score.Success {
		s.Passes++
	}
}

// rank sorts by passes and then by reward, with the unranked last.
func rank(standings []*standing) {
	order := func(a, b *standing) int {
		return cmp.Or(cmp.Compare(min(b.Ranked, 1), min(a.Ranked, 1)), cmp.Compare(b.Passes, a.Passes), cmp.Compare(b.Reward, a.Reward))
	}
	slices.SortStableFunc(standings, order)
	for _, s := range standings {
		if s.Ranked > 0 {
			s.Rank = 1 + slices.IndexFunc(standings, func(other *standing) bool { return order(other, s) == 0 })
		}
	}
}

func (k *Class) serveScoreboard(*Link, *http.Request) (any, error) {
	board := &scoreboard{Rounds: []*classRound{}, Problems: []string{}}
	for i, t := range k.teams {
		board.Totals = append(board.Totals, &standing{Team: i + 1})
		if err := board.read(i+1, t.Console); err != nil {
			board.Problems = append(board.Problems, fmt.Sprintf("Team %d: %v", i+1, err))
		}
	}
	// A round that is still being played would give its scenario away.
	board.Rounds = slices.DeleteFunc(board.Rounds, func(r *classRound) bool { return r.unfinished || len(r.Standings) < 2 })
	for _, round := range board.Rounds {
		for _, s := range round.Standings {
			s.add(s.Score)
			board.Totals[s.Team-1].add(s.Score)
		}
		rank(round.Standings)
	}
	rank(board.Totals)
	return board, nil
}

// read enters each of a team's epochs in its round.
func (b *scoreboard) read(number int, c *Console) (problems error) {
	run, err := ledger.OpenRun(c.config.Dir, c.config.Key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	plans := run.Manifest().Epochs
	for i, plan := range plans {
		round, s := b.roundOf(plan), &standing{Team: number}
		round.Standings = append(round.Standings, s)
		if i == len(plans)-1 && c.unsealed(plan.Epoch) {
			round.unfinished = true
			continue
		}
		s.Score, err = scorer.ScoreEpoch(run.Dir(plan.Epoch), ledger.Public(c.config.Key))
		problems = errors.Join(problems, err)
	}
	return problems
}

func (b *scoreboard) roundOf(plan ledger.Plan) *classRound {
	i := slices.IndexFunc(b.Rounds, func(r *classRound) bool { return r.Scenario == plan.Scenario && r.Seed == plan.Seed })
	if i < 0 {
		i, b.Rounds = len(b.Rounds), append(b.Rounds, &classRound{Scenario: plan.Scenario, Seed: plan.Seed})
	}
	return b.Rounds[i]
}

// unsealed reports whether the console is still at work on the last epoch of its manifest.
func (c *Console) unsealed(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.busy != "" && (c.round == nil || c.round.id != id || c.round.debrief == nil)
}
