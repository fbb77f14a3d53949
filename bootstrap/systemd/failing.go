package systemd

import (
	"context"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/internal/service"
)

// probation is how long a service that has been restarted must then stay up.
const probation = 10 * time.Second

// Failing reports whether a service has failed, or keeps having to be restarted.
// systemd's count of restarts never falls, so alone it says nothing of the present.
// It takes 10 s for a service that has been restarted.
func Failing(ctx context.Context, unit string) bool {
	state, before := service.Show(ctx, unit)
	if state == "failed" || before <= 1 {
		return state == "failed"
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(probation):
	}
	state, now := service.Show(ctx, unit)
	return now > before || state == "failed" || state == "auto-restart"
}
