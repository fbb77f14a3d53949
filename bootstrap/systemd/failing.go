package systemd

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// probation is how long a service that has been restarted must then stay up.
const probation = 10 * time.Second

// Failing reports whether a service has failed, or keeps having to be restarted.
// systemd's count of restarts never falls, so alone it says nothing of the present.
func Failing(ctx context.Context, unit string) bool {
	before := show(ctx, unit)
	if before.state == "failed" || before.restarts <= 1 {
		return before.state == "failed"
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(probation):
	}
	now := show(ctx, unit)
	return now.restarts > before.restarts || now.state == "failed" || now.state == "auto-restart"
}

// service is zero if systemctl does not answer: silence is no evidence.
type service struct {
	state    string
	restarts int
}

func show(ctx context.Context, unit string) (s service) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "systemctl", "show", "--property=SubState,NRestarts", unit).Output()
	for property := range strings.FieldsSeq(string(out)) {
		switch name, value, _ := strings.Cut(property, "="); name {
		case "SubState":
			s.state = value
		case "NRestarts":
			s.restarts, _ = strconv.Atoi(value)
		}
	}
	return s
}
