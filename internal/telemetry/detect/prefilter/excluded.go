package prefilter

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// failing is what a document needs in order not to match a clause under must_not.
// Finding a literal proves a match only where the clause is that literal and
// nothing more, so for most clauses it needs nothing.
func (b *builder) failing(clause any) *need {
	kind, inner := only(clause)
	body, _ := inner.(map[string]any)
	switch kind {
	case "exists":
		return negate(opAbsent, b.clause(clause))
	case "term", "prefix", "wildcard":
		name, value := only(body)
		return negate(opUnproven, b.literal(name, soleLiteral(kind, value)))
	case "bool":
		if len(body) == 1 && body["filter"] != nil {
			return anyOf(mapEach(body["filter"], b.failing))
		}
		if len(body) == 2 && body["should"] != nil && body["minimum_should_match"] == json.Number("1") {
			return allOf(mapEach(body["should"], b.failing))
		}
	}
	return nil
}

func negate(op operator, present *need) *need {
	if present == nil {
		return nil
	}
	return &need{op: op, atom: present.atom}
}

// soleLiteral returns the folded literal that a value holds exactly when it
// matches the comparison, or "". Clusters ignore letter case in ASCII alone.
func soleLiteral(kind string, value any) string {
	options, _ := value.(map[string]any)
	text, _ := options["value"].(string)
	if options["case_insensitive"] != true || !isASCII(text) {
		return ""
	}
	var pieces []string
	switch kind {
	case "term":
		pieces = []string{opening + fold(text) + closing}
	case "prefix":
		pieces = []string{opening + fold(text)}
	default:
		if !strings.Contains(text, "?") {
			pieces = wildcardPieces(text)
		}
	}
	if len(pieces) != 1 || len(pieces[0]) > maxLiteral {
		return ""
	}
	return pieces[0]
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
