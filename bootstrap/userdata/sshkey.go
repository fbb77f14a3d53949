package userdata

import (
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
)

// maxWrappedLines is enough for a 16,384-bit RSA key broken every 64 characters.
const maxWrappedLines = 48

// ParseKey checks one SSH public key and returns it as an authorized_keys line,
// with its options and comment as written. A key that is broken over several
// lines, as Azure gives them, is joined.
func ParseKey(text string) (string, error) {
	line := strings.TrimSpace(text)
	if first, _, broken := strings.Cut(line, "\n"); broken && Fingerprint(first) == "" {
		line = strings.NewReplacer("\r", "", "\n", "").Replace(line)
	}
	p := diag.Errorf(code.InvalidSSHKey, "cannot read the SSH public key")
	switch _, err := checkLine(line); {
	case isPrivateKey(text):
		p.Message = "cannot use a private key as an authorized key"
		return "", p.WithHint("give the .pub file")
	case err != nil:
		return "", p.WithHint("%v", err)
	case Fingerprint(line) == "":
		return "", p.WithHint(`copy the whole line of the .pub file, from "ssh-ed25519" or the like to its end`)
	}
	return line, nil
}

// Fingerprint returns "SHA256:..." for an authorized_keys line, as ssh-keygen -l
// does, and "" if the line is not a key.
func Fingerprint(line string) string {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	// The library takes any word for an option or the key's type, but sshd does not.
	if err != nil || !slices.Contains(strings.Fields(line), key.Type()) || slices.ContainsFunc(options, isUnknownOption) {
		return ""
	}
	return ssh.FingerprintSHA256(key)
}

func isUnknownOption(option string) bool {
	const known = " agent-forwarding cert-authority command environment expiry-time from permitlisten permitopen port-forwarding" +
		" principals pty restrict touch-required tunnel user-rc verify-required x11-forwarding "
	name, _, _ := strings.Cut(strings.ToLower(option), "=")
	return !strings.Contains(known, " "+strings.TrimPrefix(name, "no-")+" ")
}

// ParseAuthorizedKeys reads a .pub or authorized_keys file in any of the text
// encodings, or a public key as PuTTYgen saves it. It returns the good keys, each
// once, an error for each bad line, and a warning for each that holds a second key.
func ParseAuthorizedKeys(name string, data []byte) ([]string, diag.List) {
	text, problems := yamldoc.Text(name, data, yamldoc.Options{})
	var keys []string
	seen := map[string]bool{}
	lines := strings.Split(string(text), "\n")
	for i := 0; i < len(lines) && len(problems) <= maxProblems; i++ {
		if lines[i] = strings.TrimSpace(lines[i]); lines[i] == "" || lines[i][0] == '#' {
			continue
		}
		key, used, err := nextKey(lines[i:])
		found := lint.SecondKey(key)
		if err != nil {
			found = diag.List{err.(diag.Problem)} //nolint:errorlint // ParseKey returns no other kind.
		} else if !seen[key] {
			keys, seen[key] = append(keys, key), true
		}
		problems = append(problems, place{name, i}.locateAll(found)...)
		i += used - 1
	}
	return keys, problems
}

// nextKey reads the key that lines start with, and says how many lines it took.
func nextKey(lines []string) (key string, used int, err error) {
	if strings.HasPrefix(lines[0], "---- BEGIN SSH2 PUBLIC KEY") {
		return rfc4716Key(lines)
	}
	if key, err = ParseKey(lines[0]); err == nil {
		return key, 1, nil
	}
	if isPrivateKey(lines[0]) {
		end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "-----END") })
		if end < 0 {
			return "", len(lines), err
		}
		return "", end + 1, err
	}
	joined := lines[0]
	for i := 1; i < min(len(lines), maxWrappedLines) && Fingerprint(lines[i]) == ""; i++ {
		joined += strings.TrimSpace(lines[i])
		if key, err := ParseKey(joined); err == nil {
			return key, i + 1, nil
		}
	}
	return "", 1, err
}

func rfc4716Key(lines []string) (key string, used int, err error) {
	var body, comment string
	continued := false
	for used = 1; used < min(len(lines), 2*maxWrappedLines) && !strings.HasPrefix(lines[used], "---- END"); used++ {
		line := strings.TrimSpace(lines[used])
		if name, value, isHeader := strings.Cut(line, ":"); !isHeader && !continued {
			body += line
		} else if strings.EqualFold(name, "Comment") {
			comment = strings.Trim(value, ` "\`)
		}
		continued = strings.HasSuffix(line, `\`)
	}
	keyType := ""
	if raw, err := base64.StdEncoding.DecodeString(body); err == nil {
		if parsed, err := ssh.ParsePublicKey(raw); err == nil {
			keyType = parsed.Type()
		}
	}
	key, err = ParseKey(keyType + " " + body + " " + comment)
	return key, used + 1, err
}

// sshKeys adds to keys from text, a list, or a map of either, each key once.
func (r *reader) sshKeys(f field, keys []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(append(keys, r.keysIn(f)...), func(key string) bool {
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

func (r *reader) keysIn(f field) (keys []string) {
	switch f.Kind {
	case yaml.SequenceNode:
		for _, item := range r.items(f) {
			keys = append(keys, r.keysIn(item)...)
		}
	case yaml.MappingNode:
		for name, value := range yamldoc.Pairs(f.Node) {
			// Proxmox does not quote, so a comment with ": " turns a key into a map.
			if yamldoc.IsNull(value) || Fingerprint(name.Value) != "" {
				keys = append(keys, r.keysInText(field{name, f.path}, name.Value+": "+value.Value)...)
			} else {
				keys = append(keys, r.keysIn(field{value, f.path})...)
			}
		}
	default:
		keys = r.keysInText(f, r.text(f))
	}
	return keys
}

func (r *reader) keysInText(f field, text string) []string {
	keys, problems := ParseAuthorizedKeys("", []byte(text))
	if problems != nil {
		// One is enough, and an error comes first.
		p := problems[max(0, slices.IndexFunc(problems, func(p diag.Problem) bool { return p.Severity == diag.Error }))]
		r.report(f.Node, problemAt(f.path, p))
	}
	return keys
}
