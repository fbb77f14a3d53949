// Package sourcetest fakes the clouds' metadata services. The fakes are strict:
// they refuse a missing token or header as the real ones do.
package sourcetest

import (
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Instance is what a cloud knows about a VM.
type Instance struct {
	ID, Hostname string
	Keys         []string
	UserData     string
	// CustomData says that the VM was given Azure's other kind of data.
	CustomData bool
}

// Cloud is a fake metadata service.
type Cloud struct {
	// DMI holds the fields of /sys/class/dmi/id by which a guest knows this cloud.
	DMI map[string]string

	instance Instance
	serve    http.HandlerFunc

	mu       sync.Mutex
	requests []string
	failures map[string][]int
	ready    bool
}

// FailNext answers the next requests under prefix with these statuses, one each.
func (c *Cloud) FailNext(prefix string, statuses ...int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failures == nil {
		c.failures = map[string][]int{}
	}
	c.failures[prefix] = statuses
}

// Requests returns every request so far, as "METHOD /path?query".
func (c *Cloud) Requests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// Ready reports whether the VM has told Azure's wire server that it is ready.
func (c *Cloud) Ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready
}

// ServeHTTP implements http.Handler.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, r.Method+" "+r.URL.RequestURI())
	for prefix, statuses := range c.failures {
		if strings.HasPrefix(r.URL.Path, prefix) && len(statuses) > 0 {
			c.failures[prefix] = statuses[1:]
			w.WriteHeader(statuses[0])
			return
		}
	}
	if r.Header.Get("X-Forwarded-For") != "" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	c.serve(w, r)
}
