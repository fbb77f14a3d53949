package window

import (
	"slices"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestHolds(t *testing.T) {
	// The 1st of January 2029 is a Monday.
	for _, c := range []struct {
		text         string
		open, closed []string
	}{
		{"02:00-04:00", []string{"1 02:00", "7 03:59"}, []string{"1 01:59", "1 04:00"}},
		{" Sat, sunday 2:00 - 4:00 ", []string{"6 02:00", "7 03:00"}, []string{"1 02:00", "5 03:00"}},
		{"Mon-Fri 22:00-01:00", []string{"1 22:00", "6 00:59"}, []string{"1 00:30", "6 22:00", "2 01:00"}},
		{"Fri-Mon 00:00-24:00", []string{"1 23:59", "5 00:00"}, []string{"2 00:00", "4 23:59"}},
		{"never", nil, []string{"1 00:00", "4 12:00"}},
	} {
		testenv.Must(t, Check(c.text))
		for _, text := range slices.Concat(c.open, c.closed) {
			at, err := time.Parse("2006-01-2 15:04", "2029-01-"+text)
			testenv.Must(t, err)
			if want := slices.Contains(c.open, text); Holds(c.text, at) != want {
				t.Errorf("%q at %s: want %v", c.text, at.Format(time.RFC1123), want)
			}
		}
	}
}

func TestBadWindows(t *testing.T) {
	for _, text := range []string{"2-4", "02:00", "nightly 02:00-04:00", "S 02:00-04:00", "02:00-04:00 UTC", "02:60-04:00", "Sat, 02:00-04:00"} {
		testenv.WantError(t, Check(text), `write it as "02:00-04:00"`)
	}
	for _, text := range []string{"02:00-02:00", "24:00-01:00", "22:00-25:00"} {
		testenv.WantError(t, Check(text), "from 00:00 to 24:00")
	}
}
