package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// sealedFile remembers which file of www/ each bundle became. Age never writes the
// same bytes twice, and only the node may be able to open them. The file is
// private, as a digest of a secret lets one test guesses at it.
const sealedFile = ".routerd-fleet-sealed"

// sealing is a line of that file: the digest of a key and a bundle, and that of the age file.
type sealing struct{ Plain, Sealed string }

// seal encrypts a bundle to the node, or returns what an earlier run made of it.
func (c *checker) seal(plain []byte, key hostKey) ([]byte, sealing, error) {
	s := sealing{Plain: bundle.Digest(append(key.public.Marshal(), plain...))}
	if s.Sealed = c.run.sealed[s.Plain]; s.Sealed != "" {
		earlier, err := os.ReadFile(filepath.Join(c.run.Output, fleetdir.WWW, c.Hostname, bundleName(s.Sealed, true)))
		if err == nil && bundle.Digest(earlier) == s.Sealed {
			return earlier, s, nil
		}
	}
	data, err := encrypt(plain, key)
	if err != nil {
		return nil, s, fmt.Errorf("cannot encrypt the config to the host key: %w", err)
	}
	s.Sealed = bundle.Digest(data)
	return data, s, nil
}

func encrypt(plain []byte, key hostKey) ([]byte, error) {
	recipient, err := agessh.NewEd25519Recipient(key.public)
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(plain)
	if err = errors.Join(err, w.Close()); err == nil && sealed.Len() > bundle.MaxSize {
		err = errors.New("it would be larger than a node takes")
	}
	return sealed.Bytes(), err
}

func readSealed(output string) (map[string]string, error) {
	data, err := os.ReadFile(filepath.Join(output, sealedFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot %w", err)
	}
	sealed := map[string]string{}
	for line := range strings.Lines(string(data)) {
		plain, digest, _ := strings.Cut(strings.TrimSpace(line), " ")
		sealed[plain] = digest
	}
	return sealed, nil
}

// saveSealed keeps this run's bundles, and those that are still published because
// this run's are staged: taking the change back must then change no order. A
// run that has not finished forgets nothing.
func (r *run) saveSealed(current []sealing, records []fleetdir.Node, finished bool) error {
	published := map[string]bool{}
	for _, record := range records {
		if record.Order != nil && record.Staged != nil {
			published[record.Order.ConfigSHA256] = true
		}
	}
	renewed := map[string]bool{}
	for _, s := range current {
		renewed[s.Plain] = true
	}
	for plain, sealed := range r.sealed {
		if published[sealed] || !finished && !renewed[plain] {
			current = append(current, sealing{plain, sealed})
		}
	}
	var lines []string
	for _, s := range current {
		if s.Sealed != "" {
			lines = append(lines, s.Plain+" "+s.Sealed+"\n")
		}
	}
	if len(lines)+len(r.sealed) == 0 {
		return nil
	}
	slices.Sort(lines)
	return r.update(file{sealedFile, []byte(strings.Join(slices.Compact(lines), "")), private})
}
