package main

import (
	"net"
	"slices"
	"strconv"
)

func linkExists(name string) bool {
	_, err := net.InterfaceByName(name)
	return err == nil
}

// setLink takes a missing link for a state, and not for a failure.
func (r *router) setLink(_ *config, res resource) (err error) {
	s := state{Phase: "Down"}
	switch link, missing := net.InterfaceByName(res.spec.IfName); {
	case missing != nil:
		s.Reason = "InterfaceNotFound"
	case link.Flags&net.FlagUp != 0:
		s.Phase = "Up"
	case res.spec.Managed && res.spec.AdminUp:
		if err = run("ip", "link", "set", "dev", link.Name, "up"); err == nil {
			s.Phase = "Up"
		} else {
			s.Reason = "AdminUpFailed"
		}
	}
	r.db.put(row{ID: res.id, State: s})
	return err
}

func (r *router) setAddress(c *config, res resource) error {
	switch link := c.ifname(res); {
	case link == "":
		return r.wait(res, "InterfaceMissing")
	case !linkExists(link):
		return r.wait(res, "InterfaceNotPresent")
	default:
		return r.install(res, "Applied", "address", res.spec.Address, "dev", link)
	}
}

func (r *router) setRoute(_ *config, res resource) error {
	s := res.spec
	metric := strconv.Itoa(s.Metric)
	switch {
	case s.Type == "blackhole":
		return r.install(res, "Installed", "route", "blackhole", s.Destination, "metric", metric)
	case s.Device == "":
		return r.wait(res, "DeviceMissing")
	case !linkExists(s.Device):
		return r.wait(res, "DeviceNotReady")
	case s.Gateway == "":
		return r.install(res, "Installed", "route", s.Destination, "dev", s.Device, "metric", metric)
	}
	return r.install(res, "Installed", "route", s.Destination, "via", s.Gateway, "dev", s.Device, "metric", metric)
}

func (r *router) wait(res resource, reason string) error {
	r.db.put(row{ID: res.id, State: state{Phase: "Pending", Reason: reason}, Undo: r.db.get(res.id).Undo})
	return nil
}

// install sets an address or a route, in place of the one that res had before.
func (r *router) install(res resource, phase, object string, args ...string) error {
	now := row{ID: res.id, State: state{Phase: phase}, Undo: slices.Concat([]string{"-4", object, "del"}, args)}
	if before := r.db.get(res.id); before.Undo != nil && !slices.Equal(before.Undo, now.Undo) {
		undo(before)
	}
	err := run("ip", slices.Concat([]string{"-4", object, "replace"}, args)...)
	if err != nil {
		now.State = state{"Error", "ApplyFailed", err.Error()}
	}
	r.db.put(now)
	return err
}

// undoRemoved takes back what the resources of a kind did, if c lacks them.
func (r *router) undoRemoved(c *config, kind string) {
	for _, old := range slices.Clone(r.db.Rows) {
		if old.ID.Kind == kind && !c.has(old.ID) {
			undo(old)
			r.db.remove(old.ID)
		}
	}
}

// undo ignores a failure, as a reboot or another hand may have done the job.
func undo(r row) {
	if r.Undo != nil {
		_ = run("ip", r.Undo...)
	}
}
