package userdata

import (
	"encoding/hex"
	"errors"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"aead.dev/minisign"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	maxKernelHostname = 64
	maxLineLength     = 8192
)

func isAlphanumeric(r rune) bool {
	return r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// madeOf reports whether text is letters, digits and characters of extra.
func madeOf(text, extra string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(extra, r) })
}

// CheckHostname accepts a host name, with or without a domain. Like the other
// checks of this package it returns a diag.Problem that does not show the value.
func CheckHostname(name string) error {
	refuse := func(reason string) error {
		return diag.Errorf(code.InvalidHostname, "cannot use a hostname that %s", reason).
			WithHint(`use up to 63 letters, digits and "-" between the dots`)
	}
	if len(name) > 253 {
		return refuse("is longer than 253 characters")
	}
	for label := range strings.SplitSeq(name, ".") {
		switch {
		case label == "":
			return refuse("is empty or has an empty label")
		case strings.Contains(label, "_"):
			return refuse("holds an underscore")
		case !madeOf(label, "-"):
			return refuse(`holds other characters than letters, digits, "-" and "."`)
		case len(label) > 63:
			return refuse("has a label longer than 63 characters")
		case label[0] == '-' || label[len(label)-1] == '-':
			return refuse(`has a label that starts or ends with "-"`)
		}
	}
	return nil
}

func normaliseHostname(name string) (string, error) {
	name = strings.TrimSuffix(name, ".")
	return name, CheckHostname(name)
}

// NormaliseDigest returns a SHA-256 as 64 lower-case hex digits. It also takes
// upper case and a "sha256:" prefix.
func NormaliseDigest(text string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:"))
	if _, err := hex.DecodeString(text); err != nil || len(text) != 64 {
		return "", diag.Errorf(code.InvalidDigest, "cannot use a SHA-256 that is not 64 hex digits (it has %d characters)", len(text)).
			WithHint("copy the first field of what sha256sum prints")
	}
	return text, nil
}

// normalisePublicKey takes a minisign key, or its whole file, and returns the key.
func normalisePublicKey(text string) (string, error) {
	text = strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	var key minisign.PublicKey
	if key.UnmarshalText([]byte(text)) != nil {
		return "", diag.Errorf(code.InvalidPublicKey, "cannot read the minisign public key").WithHint(`copy the line of the .pub file that starts with "RW"`)
	}
	return text, nil
}

func checkURL(text string) (string, error) {
	u, err := url.Parse(text)
	if _, bad := checkLine(text); bad != nil || err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", diag.Errorf(code.InvalidURL, "cannot use a URL that is not http:// or https:// with a host").WithHint("check its spelling, and percent-encode special characters")
	}
	return text, nil
}

func checkLine(text string) (string, error) {
	if len(text) > maxLineLength {
		return "", errors.New("it is longer than " + strconv.Itoa(maxLineLength) + " bytes")
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return "", errors.New("it must be one line of UTF-8, without control characters")
	}
	return text, nil
}

// checkName accepts the name of a user or group.
func checkName(name string) (string, error) {
	if !madeOf(strings.TrimSuffix(name, "$"), "_-.") || len(name) > 32 || name[0] == '-' || name[0] == '.' {
		return "", errors.New(`a user or group name is up to 32 letters, digits, "_", "-" and ".", and starts with none of the last two`)
	}
	return name, nil
}

// checkPasswdField accepts what can stand between two colons in /etc/passwd.
func checkPasswdField(text string) (string, error) {
	if strings.Contains(text, ":") {
		return "", errors.New("it cannot hold a colon")
	}
	return checkLine(text)
}

func checkAbsolute(text string) (string, error) {
	if !path.IsAbs(text) {
		return "", errors.New(`the path must start with "/"`)
	}
	return checkPasswdField(path.Clean(text))
}

// isHash reports whether text has the shape of a crypt(3) hash.
func isHash(text string) bool {
	fields := strings.Split(text, "$")
	return len(fields) >= 4 && fields[0] == "" && madeOf(text, "$./=,+-") &&
		slices.Contains([]string{"1", "2a", "2b", "2y", "5", "6", "7", "y", "gy"}, fields[1])
}

// isPortableHash reports whether cloud-init, too, takes text for a hash where
// plain text is also allowed.
func isPortableHash(text string) bool {
	return isHash(text) && slices.Contains([]string{"1", "2a", "2y", "5", "6"}, strings.Split(text, "$")[1])
}

func checkHash(text string) (string, error) {
	if unlocked := strings.TrimLeft(text, "!*"); unlocked != "" && !isHash(unlocked) {
		return "", errors.New(`it is not a password hash; make one with "openssl passwd -6", and keep it in single quotes`)
	}
	return text, nil
}

func checkTimezone(text string) (string, error) {
	if !madeOf(text, "/_+-") || text[0] == '/' || text[0] == '-' {
		return "", errors.New("it must be a zone's name, such as Asia/Tokyo")
	}
	return text, nil
}

func checkPackage(text string) (string, error) {
	if !madeOf(text, "+-.:~=/*_") || !isAlphanumeric(rune(text[0])) || strings.HasSuffix(text, "-") {
		return "", errors.New("it must be the name or the version of one package")
	}
	return text, nil
}

func checkDate(text string) (string, error) {
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return "", errors.New("it must be a date, as YYYY-MM-DD")
	}
	return text, nil
}

func checkNumber(text string) (string, error) {
	if _, err := strconv.ParseUint(text, 10, 31); err != nil {
		return "", errors.New("it must be a whole number, 0 or more")
	}
	return text, nil
}
