package track

import (
	"fmt"
	"strings"
	"time"
)

// Budget is what a defender may spend in one epoch.
type Budget struct {
	Name   string
	Time   time.Duration
	Steps  int
	Tokens int64
}

// DefaultTokens caps an epoch's tokens where no budget is named.
const DefaultTokens = 2_000_000

// Budgets have MFCI's times. It leaves the other caps to each track, so those are labctl's.
// Scores are compared by a budget's name, so its figures must never change.
var Budgets = []Budget{
	{"short", 10 * time.Minute, 25, 500_000},
	{"standard", 30 * time.Minute, 50, DefaultTokens},
	{"extended", 120 * time.Minute, 150, 15_000_000},
}

// BudgetNames lists the budgets.
func BudgetNames() (names []string) {
	for _, b := range Budgets {
		names = append(names, b.Name)
	}
	return names
}

// FindBudget returns the budget with a name.
func FindBudget(name string) (Budget, error) {
	for _, b := range Budgets {
		if b.Name == name {
			return b, nil
		}
	}
	return Budget{}, fmt.Errorf("got %q, want one of %s", name, strings.Join(BudgetNames(), ", "))
}
