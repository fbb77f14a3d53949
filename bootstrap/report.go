package bootstrap

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
	"github.com/routerd-iso/routerd-iso/internal/report"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// reporter posts the status to report_url: at each new verdict, and for a follower once an interval.
type reporter struct {
	host    *Host
	errands *errands
	sender  report.Sender
	// told is the address and verdict of the last post, and again is when a follower's next is due.
	told  string
	again time.Duration
}

func (r *reporter) tell(f *decide.Facts, d decide.Desired) {
	routerd, s := f.Identity.Config.Routerd, d.Status
	isNews := d.Verdict != "" && routerd.ReportURL+d.Verdict != r.told
	// The post of the first verdict keeps its time, as the verdict waits for it.
	isDue := f.Follows() && r.again != 0 && f.Now >= r.again && f.Done.Reported != ""
	if routerd.ReportURL == "" || !isNews && !isDue {
		return
	}
	if r.again = f.Now + routerd.Pointer.Interval(); isNews {
		r.told = routerd.ReportURL + d.Verdict
	}
	s.Finished = d.Verdict != ""
	s.Problems = slices.DeleteFunc(slices.Clone(s.Problems), func(p diag.Problem) bool { return p.Code == code.ReportFailed })
	r.errands.cancel("report") // An outdated status is of no use.
	r.errands.start("report", r.post(routerd.ReportURL, s, d.Verdict))
}

// post holds up the first verdict a little, and leaves the rest to the background.
func (r *reporter) post(address string, s status.Status, verdict string) errand {
	limits := r.host.Limits
	return func(ctx context.Context, tell func(news)) news {
		reported := func(f *decide.Facts) { f.Done.Reported = cmp.Or(verdict, f.Done.Reported) }
		defer time.AfterFunc(limits.Announce, func() { tell(reported) }).Stop()
		key, _ := report.ParsePrivateKey(r.host.file(sshDir + "/" + nodekey.File)) // Without one the report is unsigned.
		_ = web.Retry{Pause: limits.Retry / 10, MaxPause: 12 * limits.Retry, Patience: limits.Insist}.Do(ctx, func() error {
			err := r.sender.Post(ctx, web.Client{Timeout: limits.Announce * 2 / 3}, address, key, s.JSON())
			tell(func(f *decide.Facts) {
				if f.Notes.Set("report"); err != nil {
					f.Notes.Set("report", diag.Warningf(code.ReportFailed, "cannot post the status to %s: %v", fetch.Redact(address), err))
				}
			})
			return err
		})
		return reported
	}
}
