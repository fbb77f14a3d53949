package lock

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/distro"
)

func keptLock(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile(testenv.Path(t, "testdata/formats/lock-1.json"))
	testenv.Must(t, err)
	return string(data)
}

func TestFormat1StillOpensAndFitsItsSpec(t *testing.T) {
	text := keptLock(t)
	target, err := distro.Find("debian", "trixie", "")
	testenv.Must(t, err)
	for name, saved := range map[string]string{"as written": text, "by Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		l, err := Parse([]byte(saved))
		testenv.Must(t, err)
		if again, _ := l.Encode(); string(again) != text {
			t.Errorf("%s: it does not read back whole", name)
		}
		if !l.Fits(Selection{Target: target, Only: []string{}, Kernel: KernelDefault}) {
			t.Errorf("%s: it has become stale", name)
		}
	}
}

func TestSumFollowsOnlyWhatChoosesPackages(t *testing.T) {
	base := Selection{Target: noble(t), Add: []string{"a1", "b1"}, Kernel: KernelDefault}
	for name, c := range map[string]struct {
		change func(*Selection)
		same   bool
	}{
		"order":      {func(s *Selection) { s.Add = []string{"b1", "a1", "a1"} }, true},
		"add":        {func(s *Selection) { s.Add = []string{"a1"} }, false},
		"remove":     {func(s *Selection) { s.Remove = []string{"cron"} }, false},
		"only":       {func(s *Selection) { s.Only = []string{} }, false},
		"kernel":     {func(s *Selection) { s.Kernel = KernelNone }, false},
		"feature":    {func(s *Selection) { s.Features = []string{"bfd"} }, false},
		"no feature": {func(s *Selection) { s.Features = []string{} }, true},
		"suite":      {func(s *Selection) { s.Target.Suite = "jammy" }, false},
	} {
		changed := base
		c.change(&changed)
		if same := changed.Sum() == base.Sum(); same != c.same {
			t.Errorf("%s: same sum is %v", name, same)
		}
	}
}

func TestWanted(t *testing.T) {
	only := Selection{Target: noble(t), Only: []string{}, Features: []string{"bfd", "dpi", "bfd"}, Kernel: KernelNone}
	if got := strings.Join(only.Wanted(), " "); got != "apt frr libndpi-bin libnetfilter-log1 mawk" {
		t.Errorf("features on an empty list want %s", got)
	}
	for add, want := range map[string]bool{"jq": true, "arping": false} {
		if got := slices.Contains(Selection{Target: noble(t), Add: []string{add}}.Wanted(), "iputils-arping"); got != want {
			t.Errorf("with %s added, iputils-arping is wanted: %v", add, got)
		}
	}
}

func TestParseRefusals(t *testing.T) {
	text := keptLock(t)
	for _, c := range [][3]string{
		{`"format": 1`, `"format": 2`, "upgrade routerd-iso"},
		{`"format": 1,`, ``, "no format version"},
		{`  "distro"`, "<<<<<<< HEAD\n", "line 4"},
		{`"name": "apt"`, `"name": "../apt"`, "not a package name"},
		{`"name": "apt"`, `"name": "bash"`, "lists bash twice"},
		{`"path": "pool/`, `"path": "../pool/`, "not inside the archive"},
		{`      "sha256": "`, `"sha256": "../`, "no valid sha256"},
		{`"date": "20`, `"date": "19`, "date is missing or out of range"},
		{`{`, "{" + strings.Repeat(" ", maxSize), "larger than 16 MiB"},
		{`"format": 1`, `"x": ` + strings.Repeat("[", 1<<20), "exceeded max depth"},
	} {
		_, err := Parse([]byte(strings.Replace(text, c[0], c[1], 1)))
		testenv.WantError(t, err, c[2])
	}
}

func TestDiff(t *testing.T) {
	p := func(name, version, sum string) Package { return Package{Name: name, Version: version, SHA256: sum} }
	var got []string
	for _, change := range Diff(
		[]Package{p("same", "1", "a"), p("gone", "1", "b"), p("newer", "1", "c"), p("rebuilt", "1", "d")},
		[]Package{p("same", "1", "a"), p("added", "2", "e"), p("newer", "2", "f"), p("rebuilt", "1", "g")},
	) {
		got = append(got, change.String())
	}
	if diff := cmp.Diff([]string{"+ added 2", "- gone 1", "~ newer 1 -> 2", "~ rebuilt 1 (same version, other bytes)"}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"format":1,"date":"2025-01-01T00:00:00Z","kernel":"linux-image-6","packages":[{"name":"apt","version":"1","path":"p/a","size":1,"sha256":"` + strings.Repeat("a", 64) + `"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := Parse(data)
		if err != nil {
			return
		}
		encoded, err := l.Encode()
		testenv.Must(t, err)
		again, err := Parse(encoded)
		testenv.Must(t, err)
		if len(Diff(l.All(), again.All())) > 0 || !again.Date.Equal(l.Date) {
			t.Error("the lock changed on being written")
		}
		for _, p := range l.All() {
			if strings.ContainsAny(p.Name+p.SHA256, "/ \n") || strings.Contains("/"+p.Path+"/", "/../") {
				t.Errorf("%+v could leave its folder", p)
			}
		}
	})
}
