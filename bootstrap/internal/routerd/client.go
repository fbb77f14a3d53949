// Package routerd speaks to routerd through its sockets.
package routerd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	api           = "http://routerd/api/control.routerd.net/v1alpha1"
	statusSocket  = "run/routerd/routerd-status.sock"
	controlSocket = "run/routerd/routerd.sock"
	maxAnswer     = 32 << 20
	statusLimit   = 15 * time.Second
	// applyLimit is past the minute after which routerd drops its reply.
	applyLimit = 2 * time.Minute
)

// Client is for the routerd of the machine at Root. Look is not safe for concurrent use.
type Client struct {
	Root string
	// stamp is what changes when routerd starts or is given a config, and digest is of the resources that it had then.
	stamp, digest string
}

func (c *Client) over(socket string, limit time.Duration) web.Client {
	return web.Client{Timeout: limit, Transport: web.Direct(func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(c.Root, socket))
	}, nil)}
}

func get[T any](ctx context.Context, c *Client, path string) (answer T, err error) {
	err = c.over(statusSocket, statusLimit).Do(ctx, web.Request{URL: api + path}, func(resp *http.Response) error {
		return json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer)
	})
	return answer, err
}

type statusAnswer struct {
	Status struct {
		Phase, LastApplyTime string
		Generation           int64
		ResourcePhaseIssues  []decide.Issue
		Controllers          []struct {
			Name, LastError string
			CurrentError    bool
		}
	}
}

type resourcesAnswer struct {
	Items []struct {
		Kind, Name string
		Spec       json.RawMessage
		Status     struct{ Error json.RawMessage }
	}
}

// Look returns routerd's account of itself, and a digest of the resources that it runs, or "" if it will not say.
func (c *Client) Look(ctx context.Context) (*decide.Report, string, error) {
	answer, err := get[statusAnswer](ctx, c, "/status")
	if err != nil {
		return nil, "", err
	}
	s := answer.Status
	report := &decide.Report{Phase: s.Phase, Issues: s.ResourcePhaseIssues}
	stamp := fmt.Sprint(s.Generation, s.LastApplyTime)
	unexplained := slices.ContainsFunc(report.Issues, func(i decide.Issue) bool { return i.Phase == "Error" && i.Message == "" })
	if stamp != c.stamp || unexplained {
		c.stamp, c.digest = "", ""
		if resources, err := get[resourcesAnswer](ctx, c, "/get?subject=resources"); err == nil {
			c.stamp, c.digest = stamp, resources.digest()
			resources.explain(report.Issues)
		}
	}
	for _, controller := range s.Controllers {
		if controller.CurrentError {
			report.Issues = append(report.Issues, decide.Issue{Kind: decide.Controller, Name: controller.Name, Phase: "Error", Message: controller.LastError})
		}
	}
	return report, c.digest, nil
}

func (r resourcesAnswer) digest() string {
	sum := sha256.New()
	for _, item := range r.Items {
		fmt.Fprintf(sum, "%q%q%q", item.Kind, item.Name, item.Spec)
	}
	return string(sum.Sum(nil))
}

// explain adds the reasons that most of routerd's controllers leave out of its status.
func (r resourcesAnswer) explain(issues []decide.Issue) {
	for _, item := range r.Items {
		var text string
		i := slices.IndexFunc(issues, func(i decide.Issue) bool { return i.Phase == "Error" && i.Kind == item.Kind && i.Name == item.Name })
		if i >= 0 && json.Unmarshal(item.Status.Error, &text) == nil {
			issues[i].Message = cmp.Or(issues[i].Message, text)
		}
	}
}

// Apply has routerd run a config in the place of the one that it has.
func (c *Client) Apply(ctx context.Context, config []byte) error {
	request, err := json.Marshal(struct {
		CandidateYAML string `json:"candidateYaml"`
		Replace       bool   `json:"replace"`
	}{string(config), true})
	if err != nil {
		return err
	}
	return c.over(controlSocket, applyLimit).Post(ctx, api+"/apply", request)
}
