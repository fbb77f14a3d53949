package fleet

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

const hostKeysDir = "host-keys"

// hostKey is a node's Ed25519 SSH key. The zero value is that of a node without one.
type hostKey struct {
	public ssh.PublicKey
	// private is the key's file, or nil if the node alone has it.
	private []byte
	// unread is set if there is a key that could not be read, which has been reported.
	unread bool
}

func (k hostKey) line() string {
	if k.public == nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.public)))
}

// hostKey reads or makes the node's key, and claims it.
func (c *checker) hostKey() hostKey {
	key := c.findHostKey()
	if _, inCloud := clouds[c.Provider]; inCloud && key.private != nil {
		c.fail("host_key", "a node on "+c.Provider+" gets nothing but user-data, which never holds a private key", "give the public key that the node's status shows")
	}
	if key.public != nil {
		c.claims = append(c.claims, claim{key: "host_key", what: "host key " + ssh.FingerprintSHA256(key.public)})
	}
	return key
}

func (c *checker) findHostKey() (key hostKey) {
	name := strings.TrimSpace(c.HostKey)
	if _, given := c.origin("host_key"); name == "" && given != c.source || userdata.CheckHostname(c.Hostname) != nil {
		return key
	}
	if strings.Contains(name, "\n") || strings.Contains(name, " AAAA") || strings.HasPrefix(name, "-----") {
		return c.inlineHostKey(name)
	}
	if name == "" && !c.run.hasHostKeys && !c.run.MakeHostKeys {
		return key
	}
	path := c.defaultHostKey()
	if name != "" {
		path = c.path("host_key", name)
	}
	_, inCloud := clouds[c.Provider]
	switch _, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist) && c.run.MakeHostKeys && !inCloud && filepath.Ext(path) != ".pub" && filepath.Ext(path) != ".age":
		return c.run.makeHostKey(path)
	case errors.Is(err, fs.ErrNotExist) && name == "":
		return key
	}
	key = usePath(c, "host_key", path, &c.run.hostKeys, parseFile(c.run, parseHostKey))
	key.unread = key.public == nil
	return key
}

// defaultHostKey returns the first of the key's usual names that exists, else the very first.
func (c *checker) defaultHostKey() string {
	path := filepath.Join(c.run.home, hostKeysDir, c.Hostname)
	for _, ending := range []string{"", ".age", ".pub"} {
		if _, err := os.Lstat(path + ending); err == nil {
			return path + ending
		}
	}
	return path
}

func (c *checker) inlineHostKey(text string) hostKey {
	key, problems := parseHostKey("", []byte(text))
	if key.private != nil {
		problems = diag.List{diag.Errorf(code.HostKeyInvalid, "host_key holds a private key").WithHint("put it in a file, and name that")}
	}
	for _, problem := range problems {
		c.report("host_key", problem)
		key = hostKey{unread: true}
	}
	return key
}

func parseHostKey(name string, data []byte) (key hostKey, problems diag.List) {
	if data, problems = yamldoc.Text(name, data, yamldoc.Options{}); problems.HasErrors() {
		return key, problems
	}
	var err error
	if data = nodekey.Tidy(data); bytes.Contains(data, []byte("PRIVATE KEY")) {
		key, err = privateHostKey(data)
	} else {
		key.public, err = publicHostKey(data)
	}
	if err != nil {
		problem := diag.Errorf(code.HostKeyInvalid, "cannot use the host key: %v", err).WithHint("give an Ed25519 key without a passphrase, or its public key; age may encrypt the file")
		problem.File = name
		return hostKey{}, diag.List{problem}
	}
	return key, nil
}

func publicHostKey(text []byte) (ssh.PublicKey, error) {
	key, _, _, rest, err := ssh.ParseAuthorizedKey(text)
	if err != nil || len(rest) > 0 {
		return nil, errors.New("it is not one SSH key")
	} else if key.Type() != ssh.KeyAlgoED25519 {
		return nil, errors.New("it is not an Ed25519 key")
	}
	return key, nil
}

func privateHostKey(file []byte) (hostKey, error) {
	private, err := nodekey.Parse(file)
	if err != nil {
		return hostKey{}, err
	}
	public, err := ssh.NewPublicKey(private.Public())
	return hostKey{public: public, private: file}, err
}

// makeHostKey keeps the key in memory until every node has been found valid.
func (r *run) makeHostKey(path string) hostKey {
	// With the system's source of randomness, and a key of this type, none of these fails.
	_, private, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(private, "")
	key, _ := privateHostKey(pem.EncodeToMemory(block))
	made, _ := r.madeKeys.LoadOrStore(path, key)
	return made.(hostKey)
}

// saveHostKeys returns the paths of the keys that were made.
func (r *run) saveHostKeys() (paths []string, err error) {
	for path, key := range r.madeKeys.Range {
		if paths = append(paths, path.(string)); r.DryRun {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path.(string)), 0o700); err != nil {
			return nil, fmt.Errorf("cannot %w", err)
		}
		if err := writeDurably(path.(string), key.(hostKey).private, private); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// writeDurably is for a file that no rerun can make again.
func writeDurably(path string, data []byte, mode fs.FileMode) error {
	f, err := outfile.Create(path, mode)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := f.Write(data); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return f.CommitDurably()
}
