package csvsafe

import (
	"bytes"
	"encoding/csv"
	"testing"
)

func TestNoCellBecomesAFormula(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1+2": "'-1+2", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": "'\t=1", "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n=1": "a\n'=1", `a,"=1"`: `a,"=1"`, "-1.5": "-1.5", "trigger-happy": "trigger-happy", "": "",
	} {
		row, err := csv.NewReader(bytes.NewReader(Encode([][]string{{cell, "next"}}))).Read()
		if err != nil || len(row) != 2 || row[0] != want {
			t.Errorf("%q: got %q, %v; want %q", cell, row, err, want)
		}
	}
}
