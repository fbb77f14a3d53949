package service

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// Each look is SECONDS:STATE:RESTARTS, with a "!" where the service is failing.
func TestWatch(t *testing.T) {
	for name, looks := range map[string]string{
		"one restart":               "0:running:0 10:auto-restart:0 20:running:1 600:running:1",
		"restarts far apart":        "0:running:1 200:running:2 400:running:3 600:running:4",
		"a loop with 5 s pauses":    "0:running:0 600:auto-restart:1 610:running:2 620:auto-restart:4! 630:running:5!",
		"a loop with long pauses":   "0:running:0 10:auto-restart:0 20:auto-restart:0 30:auto-restart:0!",
		"a loop of 40 s runs":       "0:running:0 40:running:1 80:running:2 120:running:3! 150:running:3! 160:running:4!",
		"it heals":                  "0:running:3! 10:running:3! 20:running:3",
		"it is started anew":        "0:running:5! 1:running:0",
		"systemd has given up":      "0:failed:0!",
		"it is stopped":             "0:dead:0 10:dead:0 20:dead:0!",
		"systemctl does not answer": "0:running:0 30::0 60::0",
	} {
		var w Watch
		for look := range strings.FieldsSeq(looks) {
			look, want := strings.CutSuffix(look, "!")
			fields := strings.Split(look, ":")
			at, _ := strconv.Atoi(fields[0])
			restarts, _ := strconv.Atoi(fields[2])
			if got := w.see(time.Unix(int64(at), 0), fields[1], restarts); got != want {
				t.Errorf("%s: at %s failing is %v", name, look, got)
			}
		}
	}
}
