// Package page renders the fleet's page: its nodes, or one of them with its
// history. The page works without its script, which only keeps it current.
// Every link is relative, so a proxy can show it below any path.
package page

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// Policy is the Content-Security-Policy that the page works under.
const Policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'self'"

var (
	//go:embed assets
	assets embed.FS
	//go:embed *.html
	templates embed.FS
)

var meanings = map[monitor.State]string{
	monitor.Failed:   "Could install no config",
	monitor.Silent:   "Has stopped reporting",
	monitor.Degraded: "Fell back, or something in it is failing",
	monitor.Unseen:   "Has never reported",
	monitor.Pending:  "Is running its checks",
	monitor.Behind:   "Works, but does not run what is wanted",
	monitor.OK:       "Works, and runs what is wanted",
}

// Assets serves the files below /assets/.
func Assets() http.Handler { return http.FileServerFS(assets) }

// Page is what to show.
type Page struct {
	// Name is the fleet's.
	Name  string
	Now   time.Time
	Query Query
	// Outdated, if set, is why the fleet's manifest cannot be read.
	Outdated error
	// Fleet is shown unless the query names a node. Node is nil if there is no such node.
	Fleet monitor.Fleet
	Node  *monitor.Detail
}

// Send writes the page whole, or returns an error and writes nothing.
func (p Page) Send(w http.ResponseWriter) error {
	var html bytes.Buffer
	t, err := template.New("page.html").Funcs(p.functions()).ParseFS(templates, "*.html")
	if err == nil {
		err = t.Execute(&html, p)
	}
	if err != nil {
		return fmt.Errorf("cannot render the page: %w", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if p.Query.Node != "" && p.Node == nil {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = html.WriteTo(w) // The reader has gone.
	return nil
}

func (p Page) functions() template.FuncMap {
	return template.FuncMap{
		"ago":     func(then time.Time) string { return monitor.Ago(then, p.Now) },
		"span":    func(seconds int64) string { return monitor.Span(time.Duration(seconds) * time.Second) },
		"date":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"count":   func(n int) string { return message.NewPrinter(language.English).Sprint(n) },
		"meaning": func(s monitor.State) string { return meanings[s] },
		"join":    strings.Join,
	}
}
