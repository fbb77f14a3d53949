package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"modernc.org/sqlite"
)

// maxBatch is how many reports may share one transaction, and so one wait for the disk.
const maxBatch = 500

// Writer adds reports to a database. It is safe for concurrent use.
type Writer struct {
	db      *sql.DB
	path    string
	queue   chan job
	closed  chan struct{}
	working sync.WaitGroup
}

type job struct {
	hostname string
	record   Record
	done     chan error
}

// OpenWriter opens a database, or creates it. It leaves any other file as it is.
func OpenWriter(path string) (*Writer, error) {
	db, err := open(path, "_txlock=immediate&_synchronous=FULL&_pragma=journal_size_limit(16777216)")
	if err == nil {
		db.SetMaxOpenConns(1)
		if err = prepare(db); err == nil {
			w := &Writer{db: db, path: path, queue: make(chan job), closed: make(chan struct{})}
			w.working.Go(w.work)
			return w, nil
		}
		db.Close()
	}
	return nil, fmt.Errorf("cannot open the database %s: %w", path, err)
}

func prepare(db *sql.DB) error {
	err := transact(db, func(tx *sql.Tx) error {
		err := checkFormat(tx)
		if errors.Is(err, errEmpty) {
			_, err = tx.Exec(schema)
		}
		return err
	})
	if err != nil {
		return err
	}
	if _, err := db.Exec("PRAGMA journal_mode = WAL; SELECT count(*) FROM latest"); err != nil {
		return err
	}
	return keepLog(db)
}

// keepLog leaves the -wal and -shm files in place at the end. A reader needs
// them, and may be a user who cannot create them.
func keepLog(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driver any) error {
		_, err := driver.(sqlite.FileControl).FileControlPersistWAL("main", 1)
		return err
	})
}

// Add returns nil once the record is safe from a crash or a power cut.
func (w *Writer) Add(hostname string, record Record) error {
	j := job{hostname, record, make(chan error, 1)}
	err := sql.ErrConnDone
	select {
	case w.queue <- j:
		err = <-j.done
	case <-w.closed:
	}
	if err != nil {
		return fmt.Errorf("cannot write the database %s: %w", w.path, err)
	}
	return nil
}

// Close finishes the write in hand, and closes the database.
func (w *Writer) Close() error {
	close(w.closed)
	w.working.Wait()
	return w.db.Close()
}

func (w *Writer) work() {
	for {
		select {
		case first := <-w.queue:
			batch := w.gather(first)
			err := transact(w.db, func(tx *sql.Tx) error { return addAll(tx, batch) })
			for _, j := range batch {
				j.done <- err
			}
		case <-w.closed:
			return
		}
	}
}

// gather takes the jobs that are already waiting.
func (w *Writer) gather(batch ...job) []job {
	for len(batch) < maxBatch {
		select {
		case j := <-w.queue:
			batch = append(batch, j)
		default:
			return batch
		}
	}
	return batch
}

func transact(db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // SQLite has already done so after a full disk.
		return err
	}
	return tx.Commit()
}
