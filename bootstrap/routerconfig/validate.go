package routerconfig

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/reason"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

const (
	// defaultTimeout is long because a slow check says nothing against a config.
	defaultTimeout = 2 * time.Minute
	maxOutput      = 64 << 10
)

// Validator decides whether a config may be installed.
type Validator struct {
	// Program is the path of routerd, or "" where there is none.
	Program string
	// Timeout bounds routerd's run: 2 minutes if zero.
	Timeout time.Duration
}

// Validate runs Check and then `routerd validate`. The error is a diag.Problem:
// the first one found.
func (v Validator) Validate(ctx context.Context, b *bundle.Bundle) error {
	doc, problems := parse(bundle.ConfigName, b.Config)
	for _, p := range problems {
		if p.Severity == diag.Error {
			return p
		}
	}
	if v.Program == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(v.Timeout, defaultTimeout))
	defer cancel()
	output, err := v.run(ctx, b.Config)
	var exit *exec.ExitError
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return diag.Errorf(CodeInvalid, "cannot check the config: routerd validate did not finish in time")
	case errors.As(err, &exit):
		return diag.Errorf(CodeInvalid, "routerd rejects the config: %s", cmp.Or(reason.Of(output, doc.Root, b.Secrets), exit.String()))
	}
	return diag.Errorf(CodeInvalid, "cannot check the config: %v", err)
}

func (v Validator) run(ctx context.Context, config []byte) (string, error) {
	dir, err := os.MkdirTemp("", "routerd-validate-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, bundle.ConfigName)
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return "", err
	}
	var output head
	cmd := exec.CommandContext(ctx, v.Program, "validate", "--config", path)
	cmd.Stderr = &output
	platform.Tether(cmd)
	cmd.WaitDelay = time.Second
	err = cmd.Run()
	return strings.ReplaceAll(string(output), path, bundle.ConfigName), err
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
