package scorer

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"labctl.invalid/labctl.git/internal/base/csvsafe"
)

// grid is a table of scores for a terminal or for CSV. A nil cell is unknown.
type grid struct {
	header string // the columns' names, parted by spaces
	rows   [][]any

	above, below []string // lines for a terminal
	sheet        *grid    // written as CSV in its place, if scripts rely on another layout
}

func (g *grid) add(cells ...any) { g.rows = append(g.rows, cells) }

// drop removes the named columns.
func (g *grid) drop(names ...string) {
	columns := strings.Fields(g.header)
	for _, name := range names {
		i := slices.Index(columns, name)
		columns = slices.Delete(columns, i, i+1)
		for j, row := range g.rows {
			g.rows[j] = slices.Delete(row, i, i+1)
		}
	}
	g.header = strings.Join(columns, " ")
}

// cells returns the header and the rows as text, with nil as unknown.
func (g grid) cells(unknown string, decimals float64) [][]string {
	all := [][]string{strings.Fields(g.header)}
	for _, row := range g.rows {
		texts := make([]string, len(row))
		for i, cell := range row {
			switch value := reflect.Indirect(reflect.ValueOf(cell)); {
			case !value.IsValid():
				texts[i] = unknown
			case value.CanFloat():
				texts[i] = rounded(cell, 1, decimals, "")
			default:
				texts[i] = fmt.Sprint(value)
			}
		}
		all = append(all, texts)
	}
	return all
}

func (g grid) csv() []byte { return csvsafe.Encode(g.cells("", 9)) }

// align lays out the first grid, and the others if they have rows.
func align(grids []grid) (text []byte) {
	var out bytes.Buffer
	say := func(lines []string) {
		for _, line := range lines {
			fmt.Fprintln(&out, printable(line))
		}
	}
	for i, g := range grids {
		if i > 0 && len(g.rows)+len(g.above) == 0 {
			continue
		} else if i > 0 {
			out.WriteByte('\n')
		}
		say(g.above)
		g.header = strings.ToUpper(g.header)
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		for _, row := range g.cells("-", 2) {
			for j := range row {
				row[j] = printable(row[j])
			}
			fmt.Fprintln(table, strings.Join(row, "\t"))
		}
		table.Flush()
		say(g.below)
	}
	for line := range bytes.Lines(out.Bytes()) {
		text = append(append(text, bytes.TrimRight(line, " \n")...), '\n')
	}
	return text
}

// printable keeps control characters from a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune { return pick(unicode.IsPrint(r), r, unicode.ReplacementChar) }, text)
}
