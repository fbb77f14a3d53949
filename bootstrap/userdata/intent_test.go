package userdata

import "testing"

func TestMeantToLock(t *testing.T) {
	for text, want := range map[string]bool{
		header + "password: a\nruncmd: [":                           true,
		header + "password: [a]":                                    true,
		header + "disable_root: ture":                               true,
		header + "chpasswd: {users: [{name: root, password: a}]}":   true,
		header + "chpasswd: root:a":                                 true,
		header + "users: [{name: a, hashed-passwd: plain}]":         true,
		header + "password: a\nmerge_how: junk":                     true,
		"disable_root: true":                                        true,
		b64(header + "password: a")[:21]:                            true,
		header + "runcmd: [":                                        false,
		header + "disable_root: false\nchpasswd: {expire: maybe}":   false,
		header + "password: ''\nusers: [{name: a, lock_passwd: 7}]": false,
		"#!/bin/sh\npasswd -S root":                                 false,
		"":                                                          false,
	} {
		if doc, _ := parse(text, Node); doc.MeantToLock() != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestSays(t *testing.T) {
	for _, c := range []struct {
		text, key string
		want      Presence
	}{
		{"", "hostname", Absent},
		{header + "hostname: ' '\ntimezone: [bad]", "hostname", Absent},
		{header + "hostname: a_b", "hostname", Rejected},
		{header + "ssh_authorized_keys:", "ssh_authorized_keys", Absent},
		{header + "ssh-authorized-keys: []", "ssh_authorized_keys", Given},
		{header + "ssh_authorized_keys: [" + sshKey(1) + ", junk]", "ssh_authorized_keys", Rejected},
		{header + "users: [{name: a, ssh_authorized_keys: []}]", "ssh_authorized_keys", Absent},
		{header + "users: [{name: a, ssh_authorized_keys: []}]", "users.ssh_authorized_keys", Given},
		{header + "users: [{name: a b, passwd: " + someHash + "}]", "users.passwd", Rejected},
		{header + "disable_root: false", "disable_root", Given},
		{header + "routerd: {keep_links: [], keep_uplink_dhcp: maybe}", "routerd.keep_links", Given},
		{header + "routerd: {keep_links: [], keep_uplink_dhcp: maybe}", "routerd.keep_uplink_dhcp", Rejected},
		{header + "routerd: junk", "routerd.keep_links", Rejected},
		{header + "runcmd: [", "user", Lost},
		{header + "user: ops\nruncmd: [", "user", Garbled},
		{b64(header + "runcmd: []")[:21], "user", Garbled},
		{terraform(header+"user: ops", header+"runcmd: ["), "user", Given},
	} {
		doc, _ := parse(c.text, Node)
		if got := doc.Says(c.key); got != c.want {
			t.Errorf("%q has %s as %d, want %d", c.text, c.key, got, c.want)
		}
	}
}
