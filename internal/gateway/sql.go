package gateway

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var errOnlySelect = refuse(CodeReadOnly, "only SELECT queries are allowed")

func planQuery(g *Gateway, params arguments) (plan, error) {
	statement, err := singleSelect(params.text("sql"))
	if err != nil {
		return plan{}, err
	}
	args, err := bindings(params)
	if err != nil {
		return plan{}, err
	}
	columns, invalid := g.store.view.describe(statement)
	if failure, ok := errors.AsType[*sqlite.Error](invalid); ok && (failure.Code() == sqlite3.SQLITE_AUTH || strings.Contains(failure.Error(), "not authorized")) {
		return plan{}, errOnlySelect
	}
	return plan{perform: func(ctx context.Context) (result, error) {
		if invalid != nil {
			return result{}, invalid
		}
		found, err := g.store.view.query(ctx, statement, columns, args)
		if err != nil {
			return result{}, err
		}
		fields := map[string]any{"rows": found.objects()}
		if found.truncated {
			fields["truncated"] = fmt.Sprintf("only the first %d rows are shown; narrow the query or use LIMIT and OFFSET", len(found.rows))
		}
		return result{fields: fields, documents: g.store.behind(found), consulted: consulted(found.tables)}, nil
	}}, nil
}

// sqlToken matches a comment, a quoted string or name, a semicolon, or other text.
var sqlToken = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?(?:\\*/|$)|'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|[^-/'\"`\\[;]+|.")

var selectStart = regexp.MustCompile(`(?i)^(select|with|values)\b`)

// singleSelect returns the one SELECT in text, without comments or a final semicolon.
func singleSelect(text string) (string, error) {
	var statement strings.Builder
	ended := false
	for _, token := range sqlToken.FindAllString(text, -1) {
		switch {
		case strings.HasPrefix(token, "--"), strings.HasPrefix(token, "/*"):
			statement.WriteByte(' ')
		case token == ";":
			ended = true
		case ended && strings.TrimSpace(token) != "":
			return "", refuse(CodeReadOnly, "only one statement is allowed, and it must be a SELECT")
		default:
			statement.WriteString(token)
		}
	}
	trimmed := strings.TrimSpace(statement.String())
	if !selectStart.MatchString(trimmed) || strings.ContainsRune(trimmed, 0) {
		return "", errOnlySelect
	}
	return trimmed, nil
}

// bindings returns the values of a query's :name parameters.
func bindings(params arguments) ([]any, error) {
	values, _ := params["params"].(map[string]any)
	var args []any
	for name, value := range values {
		switch typed := value.(type) {
		case json.Number:
			var err error
			if value, err = typed.Int64(); err != nil {
				value, _ = typed.Float64()
			}
		case map[string]any, []any:
			return nil, refuse(CodeBadRequest, "params.%s: want a string, a number or null", clip(name, 80))
		}
		args = append(args, sql.Named(name, value))
	}
	return args, nil
}

// objects returns the rows as JSON objects with their keys in the query's
// order. Of several columns with one name, the first is kept.
func (s selection) objects() []json.RawMessage {
	objects := make([]json.RawMessage, len(s.rows))
	for i, cells := range s.rows {
		var pairs []string
		seen := map[string]bool{}
		for j, column := range s.columns {
			if !seen[column.Name] {
				seen[column.Name] = true
				pairs = append(pairs, string(encode(column.Name))+":"+string(encode(cells[j])))
			}
		}
		objects[i] = json.RawMessage("{" + strings.Join(pairs, ",") + "}")
	}
	return objects
}

// CheckQuery runs a query on an epoch without evidence, with the named
// parameters set to NULL, and returns the names of its columns.
func CheckQuery(query string, parameters []string) ([]string, error) {
	statement, err := singleSelect(query)
	if err != nil {
		return nil, err
	}
	view, err := openView()
	if err != nil {
		return nil, err
	}
	defer view.close()
	columns, err := view.describe(statement)
	if err != nil {
		return nil, err
	}
	var args []any
	for _, name := range parameters {
		args = append(args, sql.Named(name, nil))
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	_, err = view.query(context.Background(), statement, columns, args)
	return names, err
}
