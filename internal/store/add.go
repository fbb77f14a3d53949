package store

import (
	"database/sql"
	"encoding/json"
	"errors"
)

func addAll(tx *sql.Tx, batch []job) error {
	for _, j := range batch {
		if err := add(tx, j.hostname, j.record); err != nil {
			return err
		}
	}
	return nil
}

func add(tx *sql.Tx, hostname string, r Record) error {
	var (
		since, changes, uptime int64
		before                 string
	)
	err := tx.QueryRow("SELECT since, changes, gist, uptime_s FROM latest WHERE hostname = ?", hostname).Scan(&since, &changes, &before, &uptime)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	gist, rebooted := r.gist(), r.UptimeS < uptime
	if gist != before || rebooted {
		since, changes = r.Received.UnixMilli(), changes+1
		if err := remember(tx, hostname, changes, r, rebooted); err != nil {
			return err
		}
	}
	_, err = tx.Exec(`INSERT INTO latest VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO
		UPDATE SET received = ?2, since = ?3, changes = ?4, gist = ?5, uptime_s = ?6, record = ?7`,
		hostname, r.Received.UnixMilli(), since, changes, gist, r.UptimeS, r.encode())
	return err
}

func remember(tx *sql.Tx, hostname string, number int64, r Record, rebooted bool) error {
	r.Rebooted, r.Addresses, r.HostKey = rebooted, nil, ""
	_, err := tx.Exec("INSERT INTO history VALUES (?, ?, ?, ?)", hostname, number, r.Received.UnixMilli(), r.encode())
	if err == nil {
		_, err = tx.Exec("DELETE FROM history WHERE hostname = ? AND number <= ?", hostname, number-HistoryLimit)
	}
	return err
}

func (r Record) encode() string {
	text, _ := json.Marshal(r) // No field has a type that can fail to encode.
	return string(text)
}
