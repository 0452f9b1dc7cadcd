package gateway

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The limits of a query.
const (
	maxRows       = 500
	maxRowBytes   = 256 << 10
	maxReplyBytes = 1 << 20
	queryTimeout  = 5 * time.Second
)

// view is the SQLite database behind query_logs. It lives in memory, on one
// connection whose authorizer lets a defender's statement do nothing but read.
//
// Rows wait in a queue until a query needs them, so whoever brings evidence
// never waits for a defender's statement.
type view struct {
	queueMu sync.Mutex
	queued  []entry

	mu      sync.Mutex // held while the connection is in use
	db      *sql.DB
	conn    *sql.Conn
	guarded bool     // the statement being compiled is a defender's
	read    []string // the tables that defenders' statements have named since the last query began
	timeout time.Duration
}

func openView() (*view, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	v := &view{db: db, timeout: queryTimeout}
	if v.conn, err = db.Conn(context.Background()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := v.create(); err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *view) create() error {
	var schema strings.Builder
	for _, t := range tables {
		columns := slices.Clone(t.columns)
		for i, column := range columns {
			if columns[i] += " TEXT"; slices.Contains(integerColumns, column) {
				columns[i] = column + " INTEGER"
			} else if column == "value" {
				columns[i] = column + " REAL"
			}
		}
		fmt.Fprintf(&schema, "CREATE TABLE %s (%s); CREATE INDEX %[1]s_id ON %[1]s (%[3]s);", t.name, strings.Join(columns, ", "), t.columns[0])
	}
	if _, err := v.conn.ExecContext(context.Background(), schema.String()); err != nil {
		return err
	}
	for limit, value := range map[int]int{sqlite3.SQLITE_LIMIT_ATTACHED: 0, sqlite3.SQLITE_LIMIT_LENGTH: maxRowBytes, sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 1000} {
		if _, err := sqlite.Limit(v.conn, limit, value); err != nil {
			return err
		}
	}
	return v.conn.Raw(func(conn any) error { return conn.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(v.authorize) })
}

func (v *view) authorize(action sqlite.AuthorizerActionCode, object, detail, _, _ string) sqlite.AuthorizerReturnCode {
	if v.guarded && action == sqlite.AuthRead && !slices.Contains(v.read, object) {
		v.read = append(v.read, object)
	}
	switch {
	case !v.guarded, action == sqlite.AuthSelect, action == sqlite.AuthRecursive,
		action == sqlite.AuthRead && object != "sqlite_dbpage",
		action == sqlite.AuthFunction && detail != "load_extension":
		return sqlite.AuthorizerOK
	}
	return sqlite.AuthorizerDeny
}

func (v *view) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	_ = errors.Join(v.conn.Close(), v.db.Close()) // Nothing is kept, so nothing can be lost.
}

// add queues rows, which every later query sees.
func (v *view) add(entries []entry) {
	v.queueMu.Lock()
	defer v.queueMu.Unlock()
	v.queued = append(v.queued, entries...)
}

// catchUp inserts the queued rows. After a failure they stay queued. The caller holds v.mu.
func (v *view) catchUp() error {
	v.queueMu.Lock()
	entries := v.queued
	v.queueMu.Unlock()
	if len(entries) == 0 {
		return nil
	}
	if err := v.insert(entries); err != nil {
		return outage{"adding evidence to the SQL view", err}
	}
	v.queueMu.Lock()
	defer v.queueMu.Unlock()
	v.queued = slices.Clone(v.queued[len(entries):])
	return nil
}

// insert adds all the rows or none.
func (v *view) insert(entries []entry) error {
	v.guarded = false
	tx, err := v.conn.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	statements := map[*table]*sql.Stmt{}
	for _, e := range entries {
		t := e.table
		if statements[t] == nil {
			if statements[t], err = tx.Prepare("INSERT INTO " + t.name + " VALUES (?" + strings.Repeat(",?", len(t.columns)-1) + ")"); err != nil {
				return errors.Join(err, tx.Rollback())
			}
		}
		cells := make([]any, len(t.columns))
		for i, column := range t.columns {
			cells[i] = e.row.cell(column)
		}
		if _, err := statements[t].Exec(cells...); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

// selection is what a query returned.
type selection struct {
	columns   []sqlite.ColumnInfo
	rows      [][]any
	truncated bool
	tables    []string // those that it read
}

// describe compiles a statement without running it.
func (v *view) describe(statement string) (columns []sqlite.ColumnInfo, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.guarded = true
	err = v.conn.Raw(func(conn any) error {
		columns, err = conn.(interface {
			ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
		}).ColumnInfo(statement)
		return err
	})
	return columns, err
}

// query runs a statement that describe has accepted.
func (v *view) query(ctx context.Context, statement string, columns []sqlite.ColumnInfo, args []any) (selection, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if ctx.Err() != nil {
		return selection{}, context.Cause(ctx)
	}
	if err := v.catchUp(); err != nil {
		return selection{}, err
	}
	v.guarded, v.read = true, nil
	ctx, cancel := context.WithTimeoutCause(ctx, v.timeout, fmt.Errorf("the query was stopped at its time limit of %s", v.timeout))
	defer cancel()
	// The driver can interrupt a statement only until its first row, so all the work is done before that.
	whole := fmt.Sprintf("WITH labctl_result AS MATERIALIZED (SELECT * FROM (\n%s\n) LIMIT %d) SELECT * FROM labctl_result", statement, maxRows+1)
	found := selection{columns: columns}
	rows, err := v.conn.QueryContext(ctx, whole, args...)
	if err == nil {
		defer rows.Close()
		err = found.read(rows)
		found.tables = slices.Clone(v.read)
	}
	if err != nil && ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	return found, err
}

func (s *selection) read(rows *sql.Rows) error {
	for size := 0; rows.Next(); {
		cells, targets := make([]any, len(s.columns)), make([]any, len(s.columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range cells {
			if number, ok := cell.(float64); ok && math.IsInf(number, 0) {
				cells[i] = nil // JSON has no infinity.
			}
			size += len(s.columns[i].Name) + len(encode(cells[i]))
		}
		if s.truncated = len(s.rows) == maxRows || size > maxReplyBytes; s.truncated {
			break
		}
		s.rows = append(s.rows, cells)
	}
	return rows.Err()
}
