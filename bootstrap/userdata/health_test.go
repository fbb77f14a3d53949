package userdata

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestOperatingKeys(t *testing.T) {
	for text, want := range map[string]Config{
		"keep_links: [ens20, ens19.7, ens20]": {KeepLinks: []string{"ens20", "ens19.7"}},
		"keep-links: 'ens20, ens21'":          {KeepLinks: []string{"ens20", "ens21"}},
		"confirm_timeout: 120":                {ConfirmTimeout: 2 * time.Minute},
		"confirm_timeout: 1m 30 s":            {ConfirmTimeout: 90 * time.Second},
		`health_checks: [{ping: "fe80::1%ens18"}, {tcp: gw.lab:179}, {run: false}, {run: [test, "it's", ~]}]`: {
			HealthChecks: []HealthCheck{{Ping: "fe80::1%ens18"}, {TCP: "gw.lab:179"}, {Run: "false"}, {Run: `'test' 'it'\''s' '~'`}},
		},
	} {
		if diff := cmp.Diff(want, clean(t, header+"routerd: {"+text+"}", Node).Config); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestABadOperatingValueCostsOnlyItself(t *testing.T) {
	for text, reason := range map[string]string{
		"keep_links: ['ens*']":                 "named as the kernel does",
		"keep_links: [a234567890123456]":       "up to 15",
		"keep_links: {ens20: true}":            "must be text",
		"confirm_timeout: 0":                   "from 1s to 1h",
		"confirm_timeout: -5":                  "from 1s to 1h",
		"confirm_timeout: 2h":                  "from 1s to 1h",
		"confirm_timeout: soon":                "from 1s to 1h",
		"health_checks: {ping: a}":             "must be a list",
		"health_checks: [ping a]":              "must be a map",
		"health_checks: [{http: a}]":           "exactly one of",
		"health_checks: [{ping: a, tcp: a:1}]": "exactly one of",
		"health_checks: [{ping: -f}]":          "one address or host name",
		"health_checks: [{ping: 10.0.0.256}]":  "one address or host name",
		"health_checks: [{tcp: a}]":            "HOST:PORT",
		"health_checks: [{tcp: 'a:65536'}]":    "HOST:PORT",
	} {
		doc, problems := parse(header+"routerd: {node_role: rr, "+text+"}", Node)
		if !problems.HasErrors() || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%s: %v", text, problems)
		}
		if diff := cmp.Diff(Config{Routerd: Routerd{NodeRole: "rr"}}, doc.Config); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestThePlatformsListsAndTheOperatorsAddUp(t *testing.T) {
	operator := clean(t, header+"routerd: {keep_links: [ens21], confirm_timeout: 10, health_checks: [{ping: b}]}", Operator)
	platform := Platform{KeepLinks: []string{"ens20"}, ConfirmTimeout: "30", HealthChecks: []HealthCheck{{Ping: "a"}}}
	got, _ := parse(compose(t, platform, operator), Node)
	want := Config{KeepLinks: []string{"ens20", "ens21"}, ConfirmTimeout: 30 * time.Second, HealthChecks: []HealthCheck{{Ping: "a"}, {Ping: "b"}}}
	if diff := cmp.Diff(want, got.Config); diff != "" {
		t.Error(diff)
	}
}
