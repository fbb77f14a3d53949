package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

func TestCommandLine(t *testing.T) {
	const image = `{"format": 1}`
	running := map[string]string{imageinfo.NodeInfo: image, status.Path: `{"version": 1, "result": "ok"}`}
	finished := map[string]string{imageinfo.NodeInfo: image, status.Path: `{"version": 1, "result": "degraded", "finished": true}`}
	for _, c := range []struct {
		args  string
		files map[string]string
		exit  int
		want  string
	}{
		{"", nil, 2, "missing command"},
		{"--help", nil, 0, "usage:"},
		{"status -h", nil, 0, "usage:"},
		{"start", nil, 2, `unknown command "start"`},
		{"run now", nil, 2, `unexpected argument "now"`},
		{"status --yaml", nil, 2, "not defined"},
		{"run", nil, 1, "not booted from a routerd-iso image"},
		{"status --wait", nil, 1, "not booted from a routerd-iso image"},
		{"status", map[string]string{imageinfo.NodeInfo: image}, 1, "no config yet"},
		{"status", running, 0, "ok so far"},
		{"status --wait --timeout 1ms", running, 1, "has not finished"},
		{"status --wait --json", finished, 0, `"result": "degraded"`},
		{"status --check", finished, 1, "the result is degraded"},
		{"status --check", map[string]string{imageinfo.NodeInfo: image, status.Path: `{"version": 1, "result": "pending"}`}, 1, "the result is pending"},
		{"status --check", map[string]string{imageinfo.NodeInfo: image, status.Path: `{"version": 1, "result": "ok", "finished": true}`}, 0, "ok"},
		{"apply", finished, 2, "missing FILE or DIR"},
		{"apply a b", finished, 2, `unexpected argument "b"`},
		{"apply a --confirm-within 0s", finished, 2, "must be more than 0"},
		{"apply absent.yaml", finished, 1, "absent.yaml"},
		{"confirm --force", finished, 2, "not defined"},
		{"refresh", nil, 1, "not booted from a routerd-iso image"},
		{"rollback", finished, 1, "is not listening"},
	} {
		host := &bootstrap.Host{Root: t.TempDir()}
		for name, text := range c.files {
			path := filepath.Join(host.Root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		var out strings.Builder
		if exit := run(t.Context(), host, strings.Fields(c.args), &out, &out); exit != c.exit || !strings.Contains(out.String(), c.want) {
			t.Errorf("%q: exit status %d, want %d and %q:\n%s", c.args, exit, c.exit, c.want, &out)
		}
	}
}
