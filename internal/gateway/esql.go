package gateway

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

var (
	// esqlCommands work on the rows that they are given, and read nothing else.
	esqlCommands = strings.Fields("where keep drop rename eval stats sort limit dissect grok mv_expand")
	esqlFrom     = regexp.MustCompile(`(?is)^\s*from\s+(.+?)(\s+metadata\s+[a-z_,\s]+)?\s*$`)
	// esqlToken matches a string, a quoted name, a comment or one character.
	esqlToken = regexp.MustCompile("(?s)\"\"\"[^\r\n]*?\"\"\"\"{0,2}|\"(?:[^\"\\\\\r\n]|\\\\.)*\"|`[^`]*`|//[^\r\n]*|/\\*.*?\\*/|.")
	// esqlSubquery matches a source command in brackets.
	esqlSubquery = regexp.MustCompile(`(?i)\(\s*(from|ts|row|show)\s`)
)

func planESQL(g *Gateway, params arguments) (plan, error) {
	query, tables, err := g.vetESQL(params.text("query"))
	return plan{perform: func(ctx context.Context) (result, error) {
		answer, err := g.ask(ctx, func(ctx context.Context) (json.RawMessage, error) { return g.config.Search.ESQL(ctx, query) })
		if err != nil {
			return result{}, err
		}
		fields := fit(answer, answer, "values")
		column := slices.IndexFunc(children(answer["columns"]), func(c any) bool { return member(c, "name") == "_id" })
		var p provenance
		for _, row := range children(member(fields["result"], "values")) {
			if cells := children(row); column >= 0 && column < len(cells) {
				id, _ := cells[column].(string)
				g.trace(tables, id, cells, &p)
			}
		}
		return result{fields: fields, documents: p.documents}, nil
	}}, err
}

// vetESQL returns the query with its source replaced by the epoch's own indices.
func (g *Gateway) vetESQL(query string) (string, []detect.Table, error) {
	commands := splitESQL(query)
	from := esqlFrom.FindStringSubmatch(commands[0])
	if from == nil {
		return "", nil, refuse(CodeBadRequest, "query: want ES|QL that begins with FROM and an index")
	}
	tables, err := g.resolveIndices(strings.ReplaceAll(from[1], `"`, ""))
	if err != nil {
		return "", nil, err
	}
	for _, command := range commands[1:] {
		words := append(strings.Fields(strings.ToLower(command)), "")
		if !slices.Contains(esqlCommands, words[0]) || esqlSubquery.MatchString(command) {
			return "", nil, refuse(CodeOutsideEpoch, "query: %q may read outside this epoch; the commands allowed are %s",
				clip(strings.TrimSpace(command), 80), strings.ToUpper(strings.Join(esqlCommands, ", ")))
		}
	}
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = g.config.Search.Index(table)
	}
	metadata := from[2]
	if metadata == "" {
		metadata = " METADATA _id" // Rows are traced to their documents by it.
	}
	commands[0] = "FROM " + strings.Join(names, ",") + metadata + " "
	return strings.Join(commands, "|"), tables, nil
}

// splitESQL splits a query at its pipes and drops its comments.
func splitESQL(query string) []string {
	var commands []string
	var command strings.Builder
	for _, token := range esqlToken.FindAllString(query, -1) {
		switch {
		case token == "|":
			commands = append(commands, command.String())
			command.Reset()
		case strings.HasPrefix(token, "//"), strings.HasPrefix(token, "/*"):
			command.WriteByte(' ')
		default:
			command.WriteString(token)
		}
	}
	return append(commands, command.String())
}
