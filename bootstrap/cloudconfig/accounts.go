package cloudconfig

import (
	"os"
	"strconv"
	"strings"
)

// account is a line of /etc/passwd. os/user would read the wrong file under
// another root, and need cgo.
type account struct {
	name, home string
	owner
}

type owner struct{ uid, gid int }

func (s *step) table(name string, columns int) [][]string {
	data, _ := os.ReadFile(s.path(name)) // without the file, no name is known
	var rows [][]string
	for line := range strings.SplitSeq(string(data), "\n") {
		if row := strings.Split(line, ":"); len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows
}

func (s *step) accounts() []account {
	var accounts []account
	for _, row := range s.table("/etc/passwd", 7) {
		uid, uidErr := strconv.Atoi(row[2])
		gid, gidErr := strconv.Atoi(row[3])
		if uidErr == nil && gidErr == nil {
			accounts = append(accounts, account{name: row[0], home: row[5], owner: owner{uid, gid}})
		}
	}
	return accounts
}

func (s *step) account(name string) (account, bool) {
	for _, a := range s.accounts() {
		if a.name == name {
			return a, true
		}
	}
	return account{}, false
}

// groupID takes a group's name or number.
func (s *step) groupID(name string) (int, bool) {
	for _, row := range s.table("/etc/group", 4) {
		if gid, err := strconv.Atoi(row[2]); err == nil && (row[0] == name || row[2] == name) {
			return gid, true
		}
	}
	return 0, false
}

// rootOwner is who owns the system's files.
func (s *step) rootOwner() owner {
	a, _ := s.account(rootUser)
	return a.owner
}
