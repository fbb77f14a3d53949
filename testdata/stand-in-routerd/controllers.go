package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type controllerStatus struct {
	Name                  string    `json:"name"`
	LastReconcileTime     time.Time `json:"lastReconcileTime,omitzero"`
	LastSuccessTime       time.Time `json:"lastSuccessTime,omitzero"`
	ReconcileCount        int       `json:"reconcileCount,omitempty"`
	ConsecutiveErrorCount int       `json:"consecutiveErrorCount,omitempty"`
	CurrentError          bool      `json:"currentError"`
	LastError             string    `json:"lastError,omitempty"`
}

// neverRun is listed among the controllers, as seven of routerd's are, and never runs.
const neverRun = "address"

// passResult holds each controller's error, or nil.
type passResult map[string]error

func (p passResult) err() (all error) {
	for _, err := range p {
		all = errors.Join(all, err)
	}
	return all
}

// pass runs each controller once. The leases are read before the clients are
// started, so dhcpv4-lease fails on the first pass.
func (r *router) pass(c *config) passResult {
	result := passResult{}
	result["service-unit"] = r.removeStaleUnits(c)
	result["link"] = each(c, "Interface", r.setLink)
	r.undoRemoved(c, "IPv4StaticAddress")
	result["ipv4-static-address"] = each(c, "IPv4StaticAddress", r.setAddress)
	result["dhcpv4-lease"] = each(c, "DHCPv4Client", r.takeLease)
	r.undoRemoved(c, "IPv4Route")
	result["ipv4-route"] = each(c, "IPv4Route", r.setRoute)
	r.superviseClients(c)
	if err := r.db.save(); err != nil {
		log.Print(err)
	}
	return result
}

func each(c *config, kind string, step func(*config, resource) error) (all error) {
	for _, res := range c.of(kind) {
		if err := step(c, res); err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", res.Name, err))
		}
	}
	return all
}

// record shows a pass in the status. The pass of an apply is not shown.
func (r *router) record(result passResult) {
	r.controllers[neverRun] = controllerStatus{Name: neverRun}
	for name, err := range result {
		s := r.controllers[name]
		s.Name, s.LastReconcileTime, s.CurrentError = name, time.Now().UTC(), err != nil
		s.ReconcileCount++
		if err == nil {
			s.LastSuccessTime, s.ConsecutiveErrorCount, s.LastError = s.LastReconcileTime, 0, ""
		} else {
			s.ConsecutiveErrorCount++
			s.LastError = err.Error()
		}
		r.controllers[name] = s
	}
}

// helperUnits maps the units that routerd takes for its own to the kind that they serve.
var helperUnits = map[string]string{
	"routerd-dns-resolver":  "DNSResolver",
	"routerd-healthcheck":   "HealthCheck",
	"routerd-eventd":        "EventGroup",
	"routerd-dhcpv4-client": "DHCPv4Client",
	"routerd-dhcpv6-client": "DHCPv6PrefixDelegation",
	"routerd-pppoe-client":  "PPPoESession",
}

// removeStaleUnits removes the helpers that no resource asks for. A template counts as one.
func (r *router) removeStaleUnits(c *config) (all error) {
	for prefix, kind := range helperUnits {
		paths, _ := filepath.Glob("/etc/systemd/system/" + prefix + "@*.service")
		for _, path := range paths {
			if !slices.ContainsFunc(c.of(kind), func(res resource) bool { return strings.HasSuffix(path, "@"+res.Name+".service") }) {
				all = errors.Join(all, r.removeUnit(path))
			}
		}
	}
	return all
}

func (r *router) removeUnit(path string) error {
	unit := id{"system.routerd.net/v1alpha1", "ServiceUnit", filepath.Base(path)}
	if err := run("systemctl", "disable", "--now", unit.Name); err != nil {
		r.db.put(row{ID: unit, State: state{Phase: "Error", Reason: "StaleUnit"}})
		return err
	}
	r.db.remove(unit)
	return errors.Join(os.Remove(path), run("systemctl", "daemon-reload"))
}

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(said))
	}
	return nil
}
