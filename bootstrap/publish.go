package bootstrap

import (
	"runtime/debug"

	"github.com/routerd-iso/routerd-iso/bootstrap/console"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// publisher shows the status on the node: in the journal, the banners, the consoles and its file.
type publisher struct {
	host *Host
	// These are what was last shown.
	problems        map[diag.Problem]bool
	banner, verdict string
}

// publish writes the status file last, as it is what others wait for.
func (p *publisher) publish(f *decide.Facts, d decide.Desired) {
	s, consoles := d.Status, console.Console{Root: p.host.Root}
	p.log(s.Problems)
	if text := s.Text(); text != p.banner {
		p.banner = text
		if err := consoles.SetBanner(s); err != nil {
			p.host.Log.Printf("cannot write the login banner: %v", err)
		}
	}
	if s.Finished && d.Verdict != p.verdict {
		p.verdict = d.Verdict
		f.Done.Time("finished_at", f.Now)
		s.TimingsMS = f.Done.Timings
		p.host.Log.Print(s.Line())
		p.host.Notify("STATUS=" + s.Summary())
		consoles.Announce(s.Line())
		defer debug.FreeOSMemory() // The node may now be idle for months.
	}
	if err := p.host.write(status.Path, s.JSON(), 0o644); err != nil {
		p.host.Log.Printf("cannot write the status: %v", err)
	}
}

func (p *publisher) log(problems diag.List) {
	now := map[diag.Problem]bool{}
	for _, problem := range problems {
		if now[problem] = true; !p.problems[problem] {
			p.host.Log.Printf("%s: %s", problem.Severity, status.Printable(problem.Error()))
		}
	}
	p.problems = now
}
