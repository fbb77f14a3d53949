package window

import (
	"testing"

	"strings"
	"time"
)

func FuzzWindow(f *testing.F) {
	for _, text := range []string{"02:00-04:00", "Sat,Sun 23:30 - 1:00", "Fri-Mon 00:00-24:00", Never} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		w, err := parse(text)
		if isNever := strings.ToLower(strings.TrimSpace(text)) == Never; err != nil || isNever {
			if Holds(text, time.Time{}) {
				t.Error("it is open")
			}
			return
		}
		opens := false
		for d := range 7 {
			opens = opens || Holds(text, time.Date(2030, 1, 1+d, 0, w.start, 0, 0, time.UTC))
		}
		if !opens || w.length > day {
			t.Errorf("got %+v", w)
		}
	})
}
