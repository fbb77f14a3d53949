package routerconfig

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const minimal = "apiVersion: routerd.net/v1alpha1\nkind: Router\n"

func wantInvalid(t *testing.T, err error, reason string) {
	t.Helper()
	var p diag.Problem
	if !errors.As(err, &p) || p.Code != CodeInvalid || !strings.Contains(p.Error(), reason) || strings.Contains(p.Error(), "MARKER") {
		t.Errorf("got %v, want %s with %q and no marker", err, CodeInvalid, reason)
	}
}

func TestRealConfigsAreAccepted(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.OutsideData(t, "router-configs"), "*.yaml"))
	if len(paths) == 0 {
		t.Fatal("found no configs")
	}
	for _, path := range paths {
		b, err := bundle.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if problems := Check(path, b.Config); len(problems) > 0 {
			t.Error(problems)
		}
	}
}

func TestConfigsAsEditorsSaveThem(t *testing.T) {
	crlf := "\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{crlf, string(wide), "\n# site\n---\n" + minimal + "...\n", `{"apiVersion": "routerd.net/v1", "kind": "Router"}`} {
		if problems := Check("router.yaml", []byte(text)); problems.HasErrors() {
			t.Errorf("%q: %v", text, problems)
		}
	}
}

func TestWhatIsNoConfig(t *testing.T) {
	for text, reason := range map[string]string{
		" \n":                            "is empty",
		"\n<!DOCTYPE html><p>MARKER</p>": "HTML",
		"age-encryption.org/v1\nMARKER":  "encrypted",
		"MARKER":                         "apiVersion is missing",
		"- MARKER":                       "apiVersion is missing",
		"apiVersion: net.routerd.net/v1\nkind: Router": "router.yaml:1:13: apiVersion",
		"apiVersion: routerd.net/v1\nkind: MARKER":     "router.yaml:2:7: kind",
		minimal + "kind: Router":                       "router.yaml:3:1",
		minimal + "spec: \"MARKER":                     "router.yaml:3",
	} {
		wantInvalid(t, Validator{}.Validate(t.Context(), &bundle.Bundle{Config: []byte(text)}), reason)
	}
}

func TestRouterdHasTheLastWord(t *testing.T) {
	b := &bundle.Bundle{
		Config:  []byte(minimal + "spec: {privateKey: MARKER1, url: 'https://me:MARKER2@example.net/?MARKER3'}\n"),
		Secrets: []bundle.Secret{{Name: "a", Data: []byte("MARKER4\n")}},
	}
	validate := func(script string, timeout time.Duration) error {
		program := filepath.Join(t.TempDir(), "routerd")
		if err := os.WriteFile(program, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		return Validator{Program: program, Timeout: timeout}.Validate(t.Context(), b)
	}
	if err := validate(`[ "$1 $2" = "validate --config" ] && grep -q privateKey "$3"`, 0); err != nil {
		t.Error(err)
	}
	wantInvalid(t, validate(`printf '%s:\n\033bad port\n' "$3" >&2; exit 1`, 0), "routerd rejects the config: router.yaml: bad port")
	wantInvalid(t, validate(`cat "$3" >&2; echo MARKER4 >&2; exit 1`, 0), "privateKey: ***")
	wantInvalid(t, validate(`exit 3`, 0), "exit status 3")
	wantInvalid(t, validate(`sleep 60`, 100*time.Millisecond), "did not finish")
	wantInvalid(t, Validator{Program: filepath.Join(t.TempDir(), "absent")}.Validate(t.Context(), b), "no such file")
}

func TestDefault(t *testing.T) {
	got := Default("0123", []Link{{Name: "ens18"}, {
		Name:      "Lan.0",
		Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.8/24")},
		Gateways:  []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1")},
	}})
	want, err := os.ReadFile("testdata/default.yaml")
	if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, config := range [][]byte{got, Default("", nil)} {
		if problems := Check("default", config); len(problems) > 0 {
			t.Error(problems)
		}
	}
}
