package seed

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Format is the form in which the seed is written again.
func (e *Existing) Format() Format {
	switch {
	case e.Kind == KindUserData:
		return Snippet
	case e.Volume.Type == media.FAT:
		return FAT
	}
	return ISO
}

// DefaultFormat is the format that the output's name asks for, else that of the
// old seed, which may be nil.
func DefaultFormat(output string, old *Existing) Format {
	extension := strings.ToLower(filepath.Ext(output))
	switch {
	case isYAMLName(output):
		return Snippet
	case old == nil || extension == ".iso" || extension == ".img" && old.Format() == Snippet:
		return ISO
	}
	return old.Format()
}

func isYAMLName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

// CheckFormat warns if the format cannot hold the whole seed, or belies the output's name.
func (s *Seed) CheckFormat(format Format, output string) diag.List {
	switch {
	case format == Snippet && len(s.Files[NetworkFile])+len(s.Files[vendorDataFile]) > 0:
		return diag.List{diag.Warningf(code.SnippetIncomplete, "a snippet holds only user-data, not network-config or vendor-data").
			WithHint("give those to --cicustom as network= and vendor=")}
	case format != Snippet && isYAMLName(output):
		return diag.List{diag.Warningf(code.FormatMismatch, "%s is a disk image, despite its name", output).WithHint("pass --format snippet for YAML")}
	}
	return nil
}

// IsPart reports whether a name at the top of a seed's or a config's folder is one that is read.
func IsPart(name string) bool {
	return slices.Contains(configParts, name) || slices.Contains([]string{bundle.MetadataName, metaDataFile, vendorDataFile, NetworkFile, "openstack"}, name)
}

// RefusePrecious returns an error if an output would replace what cannot be
// made again: a state disk or a private key.
func RefusePrecious(output string) error {
	if what := precious(output); what != "" {
		return fmt.Errorf("cannot write %s: it is %s; remove it first, or name another file", output, what)
	}
	return nil
}

func precious(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if volume, err := media.Probe(file); err == nil && volume.HasLabel(plan.StateLabel) {
		return "a state disk"
	}
	// A key file says what it is on the first line that is no comment.
	head, _ := io.ReadAll(io.LimitReader(file, 512))
	for line := range bytes.Lines(head) {
		if !utf8.Valid(line) {
			break
		}
		if line[0] != '#' {
			return userdata.SecretKind(string(line))
		}
	}
	return ""
}
