// Package store keeps each node's latest report, and its last changes, in a
// SQLite file. Other processes can read the file while it is being written.
package store

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver
)

// HistoryLimit is how many changes are kept for each node.
const HistoryLimit = 50

// These two are also in schema.sql.
const applicationID, version = 0x72746472, 1

//go:embed schema.sql
var schema string

var errEmpty = errors.New("it is empty")

// Path returns where a fleet's folder has its database, unless another place is chosen.
func Path(dir string) string { return filepath.Join(dir, "reports.db") }

// Reader reads a database. It is safe for concurrent use.
type Reader struct {
	db   *sql.DB
	path string
}

// OpenReader opens a database that exists.
func OpenReader(path string) (*Reader, error) {
	db, err := open(path, "mode=ro")
	if err == nil {
		if err = checkFormat(db); err == nil {
			return &Reader{db, path}, nil
		}
		db.Close()
	}
	return nil, fmt.Errorf("cannot read the database %s: %w", path, err)
}

// Close closes the database.
func (r *Reader) Close() error { return r.db.Close() }

func open(path, settings string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// A drive letter needs a slash before it too.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings + "&_busy_timeout=10000"}
	return sql.Open("sqlite", address.String())
}

// querier is a database or a transaction.
type querier interface {
	QueryRow(query string, args ...any) *sql.Row
}

func checkFormat(db querier) error {
	var id, found, objects int
	err := db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &found, &objects)
	switch {
	case err != nil:
		return err
	case id == 0 && objects == 0:
		return errEmpty
	case id != applicationID:
		return errors.New("it belongs to another program")
	case found != version:
		return fmt.Errorf("it has version %d, and this release reads %d; use a newer routerd-iso", found, version)
	}
	return nil
}

// Latest returns the last report of each node, by hostname.
func (r *Reader) Latest(ctx context.Context) (map[string]*Record, error) {
	latest := map[string]*Record{}
	return latest, r.each(ctx, func(hostname string, record *Record) { latest[hostname] = record },
		"SELECT hostname, received, since, record FROM latest")
}

// Node returns a node's last report, or nil, and the reports that changed something, newest first.
func (r *Reader) Node(ctx context.Context, hostname string) (latest *Record, history []*Record, err error) {
	err = r.each(ctx, func(_ string, record *Record) { latest = record },
		"SELECT hostname, received, since, record FROM latest WHERE hostname = ?", hostname)
	if err == nil {
		err = r.each(ctx, func(_ string, record *Record) { history = append(history, record) },
			"SELECT hostname, received, received, record FROM history WHERE hostname = ? ORDER BY number DESC", hostname)
	}
	return latest, history, err
}

func (r *Reader) each(ctx context.Context, visit func(string, *Record), query string, args ...any) error {
	rows, err := r.db.QueryContext(ctx, query, args...)
	if err == nil {
		defer rows.Close()
		for err == nil && rows.Next() {
			err = scan(rows, visit)
		}
		err = errors.Join(err, rows.Err())
	}
	if err != nil {
		return fmt.Errorf("cannot read the database %s: %w", r.path, err)
	}
	return nil
}

func scan(rows *sql.Rows, visit func(string, *Record)) error {
	var (
		hostname        string
		received, since int64
		text            []byte
	)
	if err := rows.Scan(&hostname, &received, &since, &text); err != nil {
		return err
	}
	record := &Record{Received: time.UnixMilli(received).UTC(), Since: time.UnixMilli(since).UTC()}
	if err := json.Unmarshal(text, record); err != nil {
		return err
	}
	visit(hostname, record)
	return nil
}
