package bootstrap

import (
	"io"
	"os"
	"time"
)

// maxOwnLog bounds the file, and the one before it.
const maxOwnLog = 128 << 10

// ownLog passes the log on to the journal, and keeps a copy. The journal has one
// quota for all services, so a flood from any of them pushes these lines out.
type ownLog struct {
	journal io.Writer
	path    string
}

// Write goes on without the copy where it cannot be written, as there is nobody to tell.
func (l ownLog) Write(line []byte) (int, error) {
	if info, err := os.Stat(l.path); err == nil && info.Size() >= maxOwnLog {
		_ = os.Rename(l.path, l.path+".old")
	}
	if file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(time.Now().UTC().Format(time.RFC3339) + " " + string(line))
		file.Close()
	}
	return l.journal.Write(line)
}
