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
