//go:build system

package boottest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// firstCard is the first card's name on the default machine, q35.
	firstCard = "enp0s2"

	routerdControlSocket = "/run/routerd/routerd.sock"
	routerdStatusSocket  = "/run/routerd/routerd-status.sock"
)

// routerYAML is a config with those resources. More can be appended to it.
func routerYAML(name string, resources ...string) string {
	return "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: " + name + "}\nspec:\n  resources:\n" + strings.Join(resources, "")
}

// linklessConfig is valid, and gives no link an address.
func linklessConfig(name string) string {
	return "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: " + name + "}\nspec: {resources: []}\n"
}

func netResource(kind, name, spec string) string {
	return fmt.Sprintf("  - {apiVersion: net.routerd.net/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

func managedLink(name, ifname string) string {
	return netResource("Interface", name, "ifname: "+ifname+", adminUp: true, managed: true")
}

// routerdReply holds what the tests read of any answer of routerd's API.
type routerdReply struct {
	// Code is the HTTP status, or 0 if nothing answered.
	Code   int `json:"-"`
	Status struct {
		Phase       string
		Issues      []routerdIssue `json:"resourcePhaseIssues"`
		Controllers []routerdController
	}
	Items []struct {
		Kind, Name string
		Status     struct{ Phase string }
	}
	Result struct{ Phase string }
	Error  struct{ Message string }
}

type routerdIssue struct{ Kind, Name, Phase, Reason string }

type routerdController struct {
	Name                  string
	LastSuccessTime       time.Time
	CurrentError          bool
	ConsecutiveErrorCount int
}

// askRouterd makes one request, to which curl's arguments may add a body.
func (g *guest) askRouterd(socket, path string, curlArgs ...string) (reply routerdReply) {
	g.t.Helper()
	result, err := g.Exec(g.ctx(), slices.Concat([]string{"curl", "-s", "-w", "%{stderr}%{http_code}", "--unix-socket", socket},
		curlArgs, []string{"http://routerd/api/control.routerd.net/v1alpha1" + path})...)
	g.must(err)
	if json.Valid(result.Stdout) {
		g.must(json.Unmarshal(result.Stdout, &reply))
	}
	reply.Code, err = strconv.Atoi(string(result.Stderr))
	g.must(err)
	return reply
}

// awaitRouterd asks the status socket until the answer is as wanted.
func (g *guest) awaitRouterd(path, what string, wanted func(routerdReply) bool) routerdReply {
	g.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		reply := g.askRouterd(routerdStatusSocket, path)
		// routerd refuses to list the resources of a config that has none.
		if (reply.Code == 200 || reply.Error.Message == "bad request: resources not found") && wanted(reply) {
			return reply
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("want %s, but after %v routerd says %+v", what, patience, reply)
		}
	}
}

// wantResources waits until routerd runs a config with just those, each given as Kind/name.
func (g *guest) wantResources(want ...string) {
	g.t.Helper()
	g.awaitRouterd("/get?subject=resources", fmt.Sprint("the resources ", want), func(reply routerdReply) bool {
		var got []string
		for _, item := range reply.Items {
			got = append(got, item.Kind+"/"+item.Name)
		}
		return slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}
