// Package csvsafe writes CSV that a spreadsheet shows and never evaluates.
package csvsafe

import (
	"bytes"
	"regexp"
	"strings"
)

var (
	number = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	// A formula may begin a cell, or follow what another setting of the
	// spreadsheet would take for the end of one.
	formula = regexp.MustCompile(`(^|[;\t\r\n])([\s\pZ\pC"]*[=+\-@＝＋－＠])`)
)

// Encode returns rows as CSV. Text that could start a formula gets a leading
// apostrophe; numbers stay numbers.
func Encode(rows [][]string) []byte {
	var b bytes.Buffer
	for _, row := range rows {
		for i, cell := range row {
			if !number.MatchString(cell) {
				cell = formula.ReplaceAllString(cell, "$1'$2")
			}
			if strings.ContainsAny(cell, ",;\"\t\r\n") {
				cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
			if i > 0 {
				b.WriteByte(',')
			}
			b.WriteString(cell)
		}
		b.WriteByte('\n')
	}
	return b.Bytes()
}
