package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

const databasePath = "/var/lib/routerd/routerd.db"

// database is what outlasts a restart.
type database struct {
	// Generation counts applies, failed ones included.
	Generation int
	// Committed is the config of the last apply that succeeded.
	Committed []byte
	Rows      []row
}

// row is a resource's last known state. It outlives the resource until the next
// start, unless a controller has something to undo.
type row struct {
	ID    id
	State state
	// Undo holds ip's arguments that take back what the resource did.
	Undo []string
}

type state struct {
	Phase   string `json:"phase"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// openDatabase fails on a full disk.
func openDatabase() (*database, error) {
	var db database
	text, err := os.ReadFile(databasePath)
	if err == nil {
		err = json.Unmarshal(text, &db)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = db.save()
	}
	if err != nil {
		return nil, fmt.Errorf("open state database: %w", err)
	}
	return &db, nil
}

func (db *database) save() error {
	text, err := json.Marshal(db)
	if err != nil {
		return err
	}
	return atomicfile.Write(databasePath, text, 0o600, atomicfile.Durable)
}

func (db *database) get(i id) row {
	for _, r := range db.Rows {
		if r.ID == i {
			return r
		}
	}
	return row{}
}

func (db *database) put(r row) {
	db.remove(r.ID)
	db.Rows = append(db.Rows, r)
}

func (db *database) remove(i id) {
	db.Rows = slices.DeleteFunc(db.Rows, func(r row) bool { return r.ID == i })
}

// sweep forgets the resources that c lacks.
func (db *database) sweep(c *config) {
	db.Rows = slices.DeleteFunc(db.Rows, func(r row) bool { return !c.has(r.ID) && r.Undo == nil })
}
