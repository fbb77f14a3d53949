package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/reason"
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/routerd"
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/service"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

const (
	// checkLimit bounds a ping or a connection, and runLimit a command.
	checkLimit = 5 * time.Second
	runLimit   = 10 * time.Second
)

// router is routerd's sockets.
type router interface {
	Look(ctx context.Context) (report *decide.Report, resources string, err error)
	Apply(ctx context.Context, config []byte) error
}

func (h *Host) routerd() router { return cmp.Or[router](h.router, &routerd.Client{Root: h.Root}) }

// checker does the rounds of checks, one at a time.
type checker struct {
	host   *Host
	router router
	heard  bool
	// serial is the Run that the rest is about. resources is what routerd first said that it runs.
	serial    int
	resources string
	config    *yaml.Node
	answered  bool
	// busy is how much processor time routerd had used at the last look.
	busy, lookedAt time.Duration
}

func (c *checker) round(f decide.Facts) errand {
	return func(ctx context.Context, _ func(news)) news {
		run, checks := f.Record.Run, f.Identity.Config.HealthChecks
		health := decide.Health{Serial: run.Serial, At: c.host.now()}
		var all sync.WaitGroup
		failed := make([]error, len(checks))
		for i, check := range checks {
			all.Go(func() { failed[i] = c.check(ctx, check) })
		}
		if run.Routerd {
			c.lookAtRouterd(ctx, run, &health)
			if back := run.Config.WayBack; back != "" && !run.Passed {
				if err := c.connect(ctx, back); err != nil {
					health.WayBack = err.Error()
				}
			}
		}
		all.Wait()
		for i, err := range failed {
			if err != nil {
				health.Failed = append(health.Failed, decide.FailedCheck{Name: checkName(i, checks[i]), Reason: err.Error()})
			}
		}
		return func(f *decide.Facts) { f.Health = health }
	}
}

func (c *checker) lookAtRouterd(ctx context.Context, run *decide.Run, health *decide.Health) {
	if c.serial != run.Serial {
		c.serial, c.resources, c.config, c.answered, c.router = run.Serial, "", nil, false, c.host.routerd()
	}
	if health.Exiting = c.host.Failing(ctx, routerdUnit); health.Exiting && c.host.lastWords != nil {
		health.LastWords = c.mask(run.Config.Bundle, c.host.lastWords(ctx, routerdUnit))
	}
	report, resources, err := c.router.Look(ctx)
	if c.heard = c.heard || err == nil || c.host.has(databaseFile); err == nil {
		for i, issue := range report.Issues {
			report.Issues[i].Message = c.mask(run.Config.Bundle, issue.Message)
		}
		c.resources = cmp.Or(c.resources, resources)
	}
	c.answered = c.answered || err == nil
	health.Report, health.Heard, health.Starting = report, c.heard, !c.answered && !run.Settled && c.atWork()
	// routerctl apply may change what runs and leave the file, and an editor does the reverse.
	file, given := c.host.file(configDir+"/"+bundle.ConfigName), run.Config.Bundle.Config
	health.Drifted = resources != "" && resources != c.resources || !bytes.Equal(file, given) && routerspec.Read("", file).Digest() != run.Config.Spec.Digest
}

// atWork reports whether routerd has had a twentieth of the processor since the last look.
func (c *checker) atWork() bool {
	before, since := c.busy, c.lookedAt
	c.busy, c.lookedAt = service.ProcessorTime(c.host.Root, routerdUnit), c.host.now()
	return c.busy < before || c.busy-before > (c.lookedAt-since)/20
}

// mask keeps a secret that routerd quotes out of the status.
func (c *checker) mask(b *bundle.Bundle, text string) string {
	if text == "" {
		return ""
	}
	if c.config == nil {
		c.config = new(yaml.Node)
		if yaml.Unmarshal(b.Config, c.config) == nil && len(c.config.Content) > 0 {
			c.config = c.config.Content[0]
		}
	}
	return reason.Of(text, c.config, b.Secrets)
}

// checkName does not repeat a command, which may hold a secret.
func checkName(i int, check userdata.HealthCheck) string {
	what := "run"
	if check.Ping != "" {
		what = "ping " + check.Ping
	} else if check.TCP != "" {
		what = "tcp " + check.TCP
	}
	return fmt.Sprintf("health check %d (%s)", i+1, what)
}

func (c *checker) check(ctx context.Context, check userdata.HealthCheck) error {
	switch {
	case check.TCP != "":
		return c.connect(ctx, check.TCP)
	case check.Ping == "":
		return c.command(ctx, runLimit, "sh", "-c", check.Run)
	case c.command(ctx, checkLimit, "ping", "-n", "-c", "1", "-w", "4", check.Ping) != nil:
		return errors.New("there is no reply")
	}
	return nil
}

func (c *checker) command(ctx context.Context, limit time.Duration, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer discard.Close()
	err = c.host.RunCommand(ctx, cloudconfig.Command{Args: args, Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=/root"}, Output: discard})
	if ctx.Err() != nil {
		return fmt.Errorf("it takes more than %v", limit)
	}
	return err
}

// connect gives only the cause of a failure, since the rest differs from one attempt to the next.
func (c *checker) connect(ctx context.Context, address string) error {
	if c.host.dial != nil {
		return c.host.dial(ctx, address)
	}
	conn, err := (&net.Dialer{Timeout: checkLimit}).DialContext(ctx, "tcp", address)
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its name does not resolve: " + dns.Err)
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	} else if err != nil {
		return err
	}
	return conn.Close()
}
