package bootstrap

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheOwnLogIsBoundedAndEndsWithTheNewestLine(t *testing.T) {
	var journal bytes.Buffer
	path := filepath.Join(t.TempDir(), "log")
	logger := log.New(ownLog{&journal, path}, "", 0)
	for i := range 1000 {
		logger.Printf("%1000d", i)
	}
	newer, _ := os.ReadFile(path)
	older, _ := os.ReadFile(path + ".old")
	if size := len(older) + len(newer); size < maxOwnLog || size > 2*(maxOwnLog+1100) || !bytes.HasSuffix(newer, []byte(" 999\n")) {
		t.Errorf("the files have %d and %d bytes", len(older), len(newer))
	}
	log.New(ownLog{&journal, filepath.Join(path, "no folder")}, "", 0).Print("last")
	if lines := strings.Count(journal.String(), "\n"); lines != 1001 {
		t.Errorf("the journal got %d lines", lines)
	}
}
