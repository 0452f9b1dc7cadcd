package secops

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/csvsafe"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Mark is a person's or a model's decision on one item of the review sheet.
type Mark struct {
	Item   string `json:"item"`
	Status string `json:"mark"` // hit, partial or miss
	Why    string `json:"why"`
	Model  string `json:"-"` // empty for a person's mark
	// Place is the file and line that the mark was read from.
	Place string `json:"-"`
}

func (m Mark) by() string {
	if m.Model != "" {
		return byModel
	}
	return byReview
}

// standing returns the mark that counts for item: a person's before a
// model's, and of several the lowest.
func standing(marks []Mark, item string) *Mark {
	rank := func(m *Mark) float64 {
		if m.Model != "" {
			return 2 + shares[m.Status]
		}
		return shares[m.Status]
	}
	var best *Mark
	for i := range marks {
		if m := &marks[i]; m.Item == item && (best == nil || rank(m) < rank(best)) {
			best = m
		}
	}
	return best
}

// ReadMarks reads a filled-in review sheet or a judge's marks. It finds its
// columns by name and skips rows without a mark.
func ReadMarks(path string) ([]Mark, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	marks, err := parseMarks(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range marks {
		marks[i].Place = path + ": " + marks[i].Place
	}
	return marks, nil
}

// itemID is the form of a review sheet's items: a case and a number.
var itemID = regexp.MustCompile(`^c[0-9a-f]{12}-\d+$`)

// CheckMarks fails for a mark whose item is a slip for one of items, or is no
// sheet's at all. It returns a warning for each other case that is not among
// items, as those may belong to epochs that are not being scored.
func CheckMarks(marks []Mark, items []string) (warnings []string, _ error) {
	known, cases := map[string]bool{}, map[string]bool{}
	for _, item := range items {
		known[item], cases[caseOf(item)] = true, true
	}
	ids := slices.Sorted(maps.Keys(cases))
	warned := map[string]bool{}
	for _, m := range marks {
		id, wellFormed := caseOf(m.Item), itemID.MatchString(m.Item)
		if known[m.Item] || wellFormed && warned[id] {
			continue
		}
		if meant := yamlfile.Suggest(id, ids); meant != "" {
			return nil, fmt.Errorf("%s: the case %s has no item %.80q", m.Place, meant, m.Item)
		}
		if !wellFormed {
			return nil, fmt.Errorf("%s: no review sheet has the item %.80q; copy the item as the sheet gives it", m.Place, m.Item)
		}
		warned[id] = true
		warnings = append(warnings, fmt.Sprintf("%s: none of these epochs has the item %s, so the marks of its case do not count", m.Place, m.Item))
	}
	return warnings, nil
}

func caseOf(item string) string {
	id, _, _ := strings.Cut(item, "-")
	return id
}

// runTogether matches an item with its mark in the same cell.
var runTogether = regexp.MustCompile(`(?i)^\w+-\d+[\s,;]+(hit|partial|miss)\b`)

func parseMarks(data []byte) ([]Mark, error) {
	text, err := yamlfile.Text(data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New(`the file is empty; want a header with the columns "item" and "mark"`)
	}
	if at := bytes.Index(text, []byte("\n\ufeff")); at >= 0 {
		return nil, fmt.Errorf("line %d begins with a byte-order mark, as where two files were joined; name the files one by one", bytes.Count(text[:at], []byte("\n"))+2)
	}
	rows, header := findHeader(text)
	if header == nil {
		return nil, errors.New(`want a header with the columns "item" and "mark"`)
	}
	var marks []Mark
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return marks, nil
		} else if err != nil {
			return nil, err
		}
		cell := func(column string) string {
			if i := slices.Index(header, column); i >= 0 && i < len(row) {
				return strings.TrimSpace(row[i])
			}
			return ""
		}
		// A model such as @cf/llama was written with an apostrophe, as no formula.
		line, _ := rows.FieldPos(0)
		mark := Mark{strings.ToLower(cell("item")), strings.ToLower(cell("mark")), cell("why"), strings.TrimPrefix(cell("model"), "'"), fmt.Sprintf("line %d", line)}
		_, marked := shares[mark.Status]
		_, misplaced := shares[strings.ToLower(mark.Why)]
		switch {
		case marked && mark.Item == "":
			return nil, fmt.Errorf("%s: the mark has no item", mark.Place)
		case marked:
			marks = append(marks, mark)
		case mark.Status != "":
			return nil, fmt.Errorf("%s: mark %q: want hit, partial or miss", mark.Place, mark.Status)
		case misplaced || runTogether.MatchString(mark.Item):
			return nil, fmt.Errorf(`%s: the mark is not in the column "mark"`, mark.Place)
		}
	}
}

// findHeader returns the names of the columns and a reader of the rows below
// them. Spreadsheets part cells by semicolons or tabs in some settings, and may
// put a title or a sep= line first.
func findHeader(text []byte) (*csv.Reader, []string) {
	for _, comma := range ",;\t" {
		rows := csv.NewReader(bytes.NewReader(text))
		rows.FieldsPerRecord, rows.Comma = -1, comma
		for row, err := rows.Read(); !errors.Is(err, io.EOF); row, err = rows.Read() {
			for i, name := range row {
				row[i] = strings.ToLower(strings.TrimSpace(name))
			}
			if slices.Contains(row, "item") && slices.Contains(row, "mark") {
				return rows, row
			}
		}
	}
	return nil, nil
}

// EncodeMarks returns marks as ReadMarks reads them.
func EncodeMarks(marks []Mark) []byte {
	rows := [][]string{{"item", "mark", "why", "model"}}
	for _, m := range marks {
		rows = append(rows, []string{m.Item, m.Status, m.Why, m.Model})
	}
	return csvsafe.Encode(rows)
}
