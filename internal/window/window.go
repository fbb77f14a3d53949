// Package window reads a time of the week in which a node may reboot, such as "Sat,Sun 02:00-04:00".
package window

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Never is a window that does not open. It stands for one that could not be read.
const Never = "never"

var errForm = errors.New(`write it as "02:00-04:00", "Sat,Sun 02:00-04:00" or "Mon-Fri 22:00-01:00", or "never"`)

type window struct {
	// days are those on which it opens. start and length are in minutes.
	days          [7]bool
	start, length int
}

const day = 24 * 60

// Check returns an error unless text is a window.
func Check(text string) error {
	_, err := parse(text)
	return err
}

// Holds reports whether the window is open at a time, in that time's zone.
func Holds(text string, at time.Time) bool {
	w, err := parse(text)
	today, minute := int(at.Weekday()), at.Hour()*60+at.Minute()
	return err == nil && (w.days[today] && minute >= w.start && minute < w.start+w.length || w.days[(today+6)%7] && minute+day < w.start+w.length)
}

var form = regexp.MustCompile(`^([a-z, -]*?) *(\d\d?):([0-5]\d) *- *(\d\d?):([0-5]\d)$`)

func parse(text string) (w window, err error) {
	if text = strings.ToLower(strings.TrimSpace(text)); text == Never {
		return w, nil
	}
	match := form.FindStringSubmatch(text)
	if match == nil {
		return w, errForm
	}
	minutes := func(hour, minute string) int {
		h, _ := strconv.Atoi(hour)
		m, _ := strconv.Atoi(minute)
		return h*60 + m
	}
	start, end := minutes(match[2], match[3]), minutes(match[4], match[5])
	if start >= day || end > day || start == end {
		return w, errors.New("its times must be two different ones from 00:00 to 24:00")
	}
	w.start, w.length = start, (end-start+day-1)%day+1
	for days := range strings.SplitSeq(cmp.Or(match[1], "sun-sat"), ",") {
		from, to, _ := strings.Cut(days, "-")
		first, last := weekday(from), weekday(cmp.Or(to, from))
		if first < 0 || last < 0 {
			return w, errForm
		}
		for i := range (last-first+7)%7 + 1 {
			w.days[(first+i)%7] = true
		}
	}
	return w, nil
}

func weekday(name string) int {
	name = strings.TrimSpace(name)
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), name) {
			return int(d)
		}
	}
	return -1
}
