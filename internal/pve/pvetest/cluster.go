// Package pvetest is a strict fake of Proxmox VE's API, after the checks in pve-storage,
// qemu-server and pve-http-server. What a real host would let a client get away with, such
// as overwriting a file that a VM reads, fails the test.
package pvetest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/routerd-iso/routerd-iso/internal/pve"
)

// Token is the only one that the cluster takes.
const Token = "deploy@pve!ci=4b1f0c52-77aa-4d0e-9c1e-5ecbe7000001"

// Privileges are the least with which deploy can do all that it does.
var Privileges = []string{
	"Datastore.AllocateSpace", "Datastore.AllocateTemplate", "Datastore.Audit", "SDN.Use", "VM.Allocate", "VM.Audit", "VM.Config.CDROM", "VM.Config.CPU",
	"VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options", "VM.GuestAgent.FileRead", "VM.PowerMgmt",
}

// Guest is a running VM.
type Guest interface {
	ReadFile(path string) ([]byte, error)
	Stop()
}

// Cluster has the hosts pve1 and pve2. Each has the bridges vmbr0 and vmbr1, and its own
// storages local and local-lvm; nfs is shared. Change it only between requests.
type Cluster struct {
	*httptest.Server
	// Boot starts a VM. drives has the file of each slot.
	Boot func(config pve.Config, drives map[string]string) (Guest, error)
	// Denied is a privilege that the token lacks.
	Denied string
	// Before sees each request that would change something. If it returns an error, the task fails
	// with that; ErrCut lets the request through, and drops the connection in place of the answer.
	Before func(request string) error
	// Changes lists those requests, such as "POST /nodes/pve1/qemu".
	Changes []string
	VMs     map[int]*VM

	t     testing.TB
	dir   string
	mu    sync.Mutex
	tasks map[string]*task
	fault error
}

// ErrCut is for Cluster.Before.
var ErrCut = errors.New("cut")

var hosts = []string{"pve1", "pve2"}

// New starts a cluster with no VM.
func New(t testing.TB) *Cluster {
	c := &Cluster{t: t, dir: t.TempDir(), VMs: map[int]*VM{}, tasks: map[string]*task{}}
	mux := http.NewServeMux()
	for route, handle := range map[string]func(*http.Request) any{
		"GET /nodes": c.listHosts, "GET /cluster/resources": c.listVMs, "GET /nodes/{node}/tasks/{upid}/status": c.taskStatus,
		"GET /nodes/{node}/storage": c.listStorages, "GET /nodes/{node}/storage/{storage}/content": c.listContent, "POST /nodes/{node}/storage/{storage}/upload": c.upload,
		"POST /nodes/{node}/qemu": c.create, "GET /nodes/{node}/qemu/{vmid}/config": c.getConfig, "POST /nodes/{node}/qemu/{vmid}/config": c.setConfig,
		"GET /nodes/{node}/qemu/{vmid}/status/current": c.getStatus, "POST /nodes/{node}/qemu/{vmid}/status/start": c.start,
		"POST /nodes/{node}/qemu/{vmid}/status/shutdown": c.shutdown, "GET /nodes/{node}/qemu/{vmid}/agent/file-read": c.readFile,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /api2/json", 1), func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, handle) })
	}
	c.Server = httptest.NewUnstartedServer(mux)
	c.Config.ErrorLog = log.New(io.Discard, "", 0)
	c.StartTLS()
	t.Cleanup(func() {
		c.Close()
		for _, vm := range c.VMs {
			vm.stop()
		}
	})
	return c
}

// Fingerprint returns that of the cluster's certificate.
func (c *Cluster) Fingerprint() string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(c.Certificate().Raw)), " ", ":")
}

// refusal ends a request or a task, by a panic, as Perl's die does.
type refusal struct {
	status int
	reason string
	errors map[string]string
}

func dief(format string, args ...any) {
	panic(refusal{status: http.StatusInternalServerError, reason: fmt.Sprintf(format, args...)})
}

func badParameter(name, why string) {
	panic(refusal{http.StatusBadRequest, "Parameter verification failed.", map[string]string{name: why}})
}

func must(err error) {
	if err != nil {
		dief("%v", err)
	}
}

func try(work func()) (refused refusal) {
	defer func() {
		if cause := recover(); cause != nil {
			refused = cause.(refusal)
		}
	}()
	work()
	return refusal{status: http.StatusOK, reason: "OK"}
}

func (c *Cluster) need(path, privilege string) {
	if privilege == c.Denied || !slices.Contains(Privileges, privilege) {
		panic(refusal{status: http.StatusForbidden, reason: "Permission check failed (" + path + ", " + privilege + ")"})
	}
}

// params refuses any but the known ones, and repeats.
func params(r *http.Request, known func(name string) bool) map[string]string {
	must(r.ParseForm())
	values := map[string]string{}
	for name, given := range r.Form {
		if values[name] = given[0]; !known(name) || len(given) > 1 {
			badParameter(name, "property is not defined in schema and the schema does not allow additional properties")
		}
	}
	return values
}

func only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

// serve writes the answer itself, as Go would not put the reason in the status line.
func (c *Cluster) serve(w http.ResponseWriter, r *http.Request, handle func(*http.Request) any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var data any
	c.fault = nil
	outcome := try(func() {
		switch node := r.PathValue("node"); {
		case r.Header.Get("Authorization") != "PVEAPIToken="+Token:
			panic(refusal{status: http.StatusUnauthorized, reason: "invalid token value!"})
		case r.TransferEncoding != nil:
			panic(refusal{status: http.StatusNotImplemented, reason: "chunked transfer encoding not supported"})
		case node != "" && !slices.Contains(hosts, node):
			dief("hostname lookup '%s' failed", node)
		case r.Method != http.MethodGet:
			request := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api2/json")
			if c.Changes = append(c.Changes, request); c.Before != nil {
				c.fault = c.Before(request)
			}
		}
		data = handle(r)
	})
	_, _ = io.Copy(io.Discard, r.Body)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	body, _ := json.Marshal(struct {
		Data   any               `json:"data"`
		Errors map[string]string `json:"errors,omitempty"`
	}{data, outcome.errors})
	if !errors.Is(c.fault, ErrCut) {
		fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", outcome.status, outcome.reason, len(body), body)
	}
}

// task does its work when it is asked about for the second time, so a client that does not wait for it fails.
type task struct {
	host, exit string
	asked      bool
	work       func()
}

func (c *Cluster) fork(host, kind string, work func()) string {
	id, t := fmt.Sprintf("UPID:%s:%08X:0:0:%s::deploy@pve!ci:", host, len(c.tasks), kind), &task{host: host, work: work}
	if c.tasks[id] = t; errors.Is(c.fault, ErrCut) {
		t.exit = try(work).reason
	} else if c.fault != nil {
		t.exit = c.fault.Error()
	}
	return id
}

func (c *Cluster) taskStatus(r *http.Request) any {
	t := c.tasks[r.PathValue("upid")]
	if t == nil || t.host != r.PathValue("node") {
		badParameter("upid", "no such task")
	}
	if !t.asked {
		t.asked = true
		return map[string]string{"status": "running"}
	}
	if t.exit == "" {
		t.exit = try(t.work).reason
	}
	return map[string]string{"status": "stopped", "exitstatus": t.exit}
}

func (c *Cluster) listHosts(*http.Request) any {
	return []map[string]string{{"node": hosts[1], "status": "online"}, {"node": hosts[0], "status": "online"}}
}

func (c *Cluster) listVMs(r *http.Request) any {
	params(r, only("type"))
	all := []pve.VM{}
	for _, id := range slices.Sorted(maps.Keys(c.VMs)) {
		if c.Denied != "VM.Audit" {
			all = append(all, pve.VM{ID: id, Host: c.VMs[id].Host, Type: "qemu"})
		}
	}
	return all
}
