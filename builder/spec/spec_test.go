package spec

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/internal/feature"
)

func TestProblemsHaveAPlaceAndAReason(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\npakages: {}":                       `2:1: unknown key "pakages"`,
		"version: 2":                                 "1:10: version 2 is not one",
		"release: ../v1":                             "1:10: release must be",
		"login_user: 'a b'":                          "1:13: login_user must be",
		"console: lockd":                             `1:10: console cannot be "lockd"; did you mean`,
		"keep: [docs, sond]":                         `1:14: keep cannot be "sond"`,
		"overlay_modes: git":                         `1:16: overlay_modes cannot be "git"`,
		"distro: ubuntu\nsuite: trixie":              `2:8: cannot build "ubuntu trixie"`,
		"arch: riscv":                                "1:7: cannot build for the architecture",
		"mirror: 'http://m.example/a b'":             "1:9: mirror must be an http",
		"node_mirror: http://u:p@m.example/":         "1:14: node_mirror must hold no password",
		"packages: {add: [jq=1.6]}":                  `1:18: "jq=1.6" is not a package name`,
		"packages: {remove: [udev]}":                 "1:21: cannot remove udev",
		"packages: {add: [jq], remove: [jq]}":        "1:18: jq is both added and removed",
		"payload: https://r.example/r.tar.gz":        "1:10: a payload from a URL needs its SHA-256",
		"features: [dpi, BDF]":                       `1:17: features cannot be "BDF"`,
		"features: [aws]":                            "1:12: the feature aws needs awscli, which ubuntu noble does not have",
		"features: [bfd]\npackages: {remove: [frr]}": "1:12: the feature bfd needs frr, which packages.remove",
		"payload: gone.tar.gz":                       "1:10: cannot read the payload gone.tar.gz",
		"overlay: [spec.go]":                         `1:11: the overlay "spec.go" is not a folder`,
		"trusted_keys: [spec.go]":                    "1:16: cannot",
		"require_signature: true":                    "1:20: require_signature needs trusted_keys",
		"kernel_args: [\"a\\nmenuentry\"]":           "1:15: a kernel argument must be printable",
		"kernel_args: [routerd.console=unlocked]":    "1:15: the build sets routerd.console itself",
	} {
		_, problems := Parse("image.yaml", []byte(text))
		if len(problems) != 1 || !strings.HasPrefix(problems.Error(), "image.yaml:"+want) {
			t.Errorf("%s\n got %v\nwant %s", text, problems, want)
		}
	}
}

func TestWindowsFilesReadLikeCleanOnes(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"site files/x": ""})
	const text = "release: 0123\noverlay: [site files]\npackages: {only: []}\n"
	want := Default()
	want.Release, want.Overlay, want.Packages.Only = "0123", []string{filepath.Join(dir, "site files")}, &[]string{}
	windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, data := range [][]byte{[]byte(text), []byte(windows), wide} {
		got, problems := Parse(filepath.Join(dir, "r.yaml"), data)
		testenv.Must(t, problems.Err())
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Spec{}), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
		if sel, _ := got.Selection(); sel.Only == nil || got.LockFile() != filepath.Join(dir, "r.lock.json") {
			t.Errorf("only %v, lock file %s", sel.Only, got.LockFile())
		}
	}
}

func TestSchemaAndStarterOfferEveryFeature(t *testing.T) {
	field, _ := reflect.TypeFor[Spec]().FieldByName("Features")
	if got, want := field.Tag.Get("jsonschema"), "enum="+strings.Join(feature.Words(), ",enum="); got != want {
		t.Errorf("the schema has %s, want %s", got, want)
	}
	for _, word := range feature.Words() {
		if !strings.Contains(string(Starter), " "+word) {
			t.Errorf("the starter does not offer %s", word)
		}
	}
}

func TestUnknownPackageIsLocated(t *testing.T) {
	s, problems := Parse("image.yaml", []byte("packages:\n  add: [jq, mtr-tiyn]"))
	testenv.Must(t, problems.Err())
	sel, _ := s.Selection()
	testenv.WantError(t, s.Locate(&lock.UnknownError{Names: []string{"mtr-tiyn"}, Target: sel.Target}), "image.yaml:2:13: cannot find the package mtr-tiyn")
}

func TestPathsAsPeopleWriteThem(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"site/files/x": "", "home/files/x": ""})
	t.Setenv("HOME", dir+"/home")
	s, problems := Parse(dir+"/image.yaml", []byte(`overlay: [site\files, ~/files]`))
	testenv.Must(t, problems.Err())
	if diff := cmp.Diff([]string{dir + "/site/files", dir + "/home/files"}, s.Overlay); diff != "" {
		t.Error(diff)
	}
}
