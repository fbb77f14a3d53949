//go:build linux

package deploy

import (
	"cmp"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/medium/mediumtest"
	"github.com/routerd-iso/routerd-iso/internal/pve"
	"github.com/routerd-iso/routerd-iso/internal/pve/pvetest"
)

const twoNodes = `nodes:
  - {hostname: rt01, vmid: 101, pve_node: pve1, config: router.yaml}
  - {hostname: rt02, vmid: 102, pve_node: pve2, links: [vmbr0, vmbr1], mac: "bc:24:11:00:00:02", address: 192.0.2.2/24}
`

// guest is ok, under the name in its seed, unless its image's release is "bad".
type guest struct {
	status status.Status
	asked  int
}

func (g *guest) Stop() {}

func (g *guest) ReadFile(string) ([]byte, error) {
	if g.asked++; g.asked == 1 {
		return nil, errors.New("it is booting")
	}
	return g.status.JSON(), nil
}

type site struct {
	*pvetest.Cluster
	t   *testing.T
	dir string
}

func newSite(t *testing.T) *site {
	testenv.Program(t, "qemu-img")
	s := &site{pvetest.New(t), t, t.TempDir()}
	for _, release := range []string{"v1", "v2", "bad"} {
		testenv.WriteFiles(t, s.dir, map[string]string{release: string(mediumtest.ISO(t, release, "", nil))})
	}
	s.Boot = func(_ pve.Config, drives map[string]string) (pvetest.Guest, error) {
		read, err := seed.Inspect(drives["scsi1"])
		if err != nil {
			return nil, err
		}
		g := &guest{status: status.Status{Version: status.Version, Finished: true, Result: status.OK, Hostname: read.Hostname}}
		for _, release := range []string{"v1", "v2", "bad"} {
			if s.read(drives["ide2"]) == s.read(filepath.Join(s.dir, release)) {
				g.status.Image.Release = release
			}
		}
		if g.status.Image.Release == "bad" {
			g.status.Result = status.Degraded
		}
		return g, nil
	}
	s.fleet(twoNodes)
	return s
}

func (s *site) read(path string) string {
	data, err := os.ReadFile(path)
	testenv.Must(s.t, err)
	return string(data)
}

func (s *site) fleet(text string) {
	testenv.WriteFiles(s.t, s.dir, map[string]string{"router.yaml": "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: r}\nspec: {resources: []}\n"})
	result, err := fleet.Write(s.t.Context(), s.dir+"/fleet.yaml", []byte(text), fleet.Options{Output: s.dir + "/out"})
	testenv.Must(s.t, cmp.Or(err, result.Problems.Err()))
}

func (s *site) deploy(image string, o Options) (*Plan, error) {
	client, err := pve.New(pve.Access{URL: s.URL, Token: pvetest.Token, Fingerprint: s.Fingerprint()})
	testenv.Must(s.t, err)
	client.Poll, s.Changes = time.Millisecond, nil
	o.Dir, o.Client, o.Timeout, o.Planned, o.Progress = s.dir+"/out", client, time.Minute, func(*Plan) {}, io.Discard
	if image != "" {
		o.Image = filepath.Join(s.dir, image)
	}
	return Run(s.t.Context(), o)
}

func (s *site) must(image string, o Options) *Plan {
	s.t.Helper()
	plan, err := s.deploy(image, o)
	testenv.Must(s.t, err)
	return plan
}

func (s *site) wantRunning(releases string) {
	s.t.Helper()
	var got []string
	for _, id := range []int{101, 102} {
		if vm := s.VMs[id]; vm != nil && vm.Guest != nil {
			got = append(got, vm.Guest.(*guest).status.Image.Release)
		}
	}
	if strings.Join(got, " ") != releases {
		s.t.Fatalf("the VMs run %q, want %q", got, releases)
	}
}

func (s *site) wantNoChange(image string, o Options) {
	s.t.Helper()
	if s.must(image, o); s.Changes != nil {
		s.t.Errorf("it made the requests %q", s.Changes)
	}
}

func TestFromAnEmptyClusterToANewImage(t *testing.T) {
	s := newSite(t)
	s.wantNoChange("v1", Options{DryRun: true, Start: true})
	s.must("v1", Options{})
	s.wantRunning("")
	s.must("", Options{Start: true})
	s.wantRunning("v1 v1")
	if vm := s.VMs[102]; vm.Host != "pve2" || vm.Config["net0"] != "virtio=BC:24:11:00:00:02,bridge=vmbr0" || !strings.HasSuffix(vm.Config["net1"], ",bridge=vmbr1") || vm.Config["scsi2"] != "" {
		t.Errorf("got %+v", vm)
	}
	s.wantNoChange("v1", Options{Restart: true})

	if plan := s.must("v2", Options{Start: true}); plan.Nodes[0].Action != Wait {
		t.Errorf("got %+v", plan.Nodes[0])
	}
	s.wantRunning("v1 v1")
	s.Before = func(request string) error {
		if first, _ := s.VMs[101].Guest.(*guest); strings.HasSuffix(request, "102/status/shutdown") && (first == nil || first.asked < 2) {
			t.Error("the second is stopped before the first has its verdict")
		}
		return nil
	}
	s.VMs[102].HA = true
	s.must("v2", Options{Restart: true})
	s.wantRunning("v2 v2")

	s.fleet(strings.Replace(twoNodes, "pve1,", "pve1, links: [wan],", 1))
	_, err := s.deploy("v2", Options{Restart: true})
	testenv.WantError(t, err, "bridge 'wan' does not exist; it has gone back, and is ok")
	s.wantRunning("v2 v2")
	s.fleet(twoNodes)

	_, err = s.deploy("bad", Options{Restart: true})
	testenv.WantError(t, err, "stopped at rt01: it is not ok")
	testenv.WantError(t, err, "it has gone back, and is ok")
	s.wantRunning("v2 v2")
	if slices.ContainsFunc(s.Changes, func(request string) bool { return strings.Contains(request, "/102/") }) {
		t.Errorf("the second was touched: %q", s.Changes)
	}
}

// Each request in turn loses its answer, or its task fails.
func TestTheNextRunFinishesTheJob(t *testing.T) {
	for reason, fault := range map[string]error{"the connection to Proxmox failed": pvetest.ErrCut, "task failed: no space left": errors.New("no space left")} {
		for at, more := 0, true; more; at++ {
			s := newSite(t)
			more = false
			for _, image := range []string{"v1", "v2"} {
				s.Before = func(string) error {
					if len(s.Changes) == at+1 {
						more = true
						return fault
					}
					return nil
				}
				if _, err := s.deploy(image, Options{Restart: true}); len(s.Changes) > at {
					testenv.WantError(t, err, reason)
				}
				s.Before = nil
				s.must(image, Options{Restart: true})
				s.wantRunning(image + " " + image)
				s.wantNoChange(image, Options{Restart: true})
			}
		}
	}
}

func TestEachPrivilegeIsNeededAndNamed(t *testing.T) {
	manual, err := os.ReadFile(testenv.Path(t, "docs", "proxmox.md"))
	testenv.Must(t, err)
	for _, privilege := range pvetest.Privileges {
		s := newSite(t)
		s.Denied = privilege
		_, err := s.deploy("v1", Options{Start: true})
		if privilege == "VM.Audit" {
			// Without it a token sees no VM, and so the second run finds none.
			_, err = s.deploy("v1", Options{Start: true})
		}
		if testenv.WantError(t, err, privilege); !strings.Contains(string(manual), privilege) {
			t.Errorf("the manual does not list %s", privilege)
		}
		s.Denied = ""
		s.must("v1", Options{Start: true})
		s.wantRunning("v1 v1")
	}
}

func TestAStaleDigestLeavesTheRouterRunning(t *testing.T) {
	s := newSite(t)
	s.must("v1", Options{Start: true})
	s.Before = func(string) error { s.VMs[101].Config["memory"] = "4096"; return nil }
	_, err := s.deploy("v2", Options{Restart: true})
	testenv.WantError(t, err, "file change by other user")
	s.wantRunning("v1 v1")
	s.must("v2", Options{Restart: true})
	if s.wantRunning("v2 v2"); s.VMs[101].Config["memory"] != "4096" {
		t.Error("the other user's change is lost")
	}
}

func TestSharedStorageAndWhatIsThereAlready(t *testing.T) {
	s := newSite(t)
	s.fleet("defaults: {iso_storage: nfs, import_storage: local}\n" + twoNodes)
	image := s.must("v1", Options{DryRun: true}).Uploads[0].Volume
	testenv.Must(t, os.WriteFile(s.Path("pve1", image), []byte("cut short"), 0o600))
	testenv.Must(t, os.WriteFile(s.Path("pve1", "nfs:iso/rt02-config.iso"), nil, 0o600))
	// It has been migrated, and an attach script has set it up.
	s.VMs[102] = &pvetest.VM{Host: "pve1", Config: pve.Config{
		"name": "RT02.example.net", "agent": "1", "ide2": "none,media=cdrom", "sata0": "nfs:iso/rt02-config.iso,media=cdrom", "net0": "e1000=BC:24:11:00:00:09,bridge=vmbr1,tag=7",
	}}
	plan := s.must("v1", Options{Start: true})
	s.wantRunning("v1 v1")
	if vm := s.VMs[102]; len(plan.Uploads) != 5 || vm.Config["sata0"] != "" || vm.Config["net0"] != "e1000=BC:24:11:00:00:02,tag=7,bridge=vmbr0" {
		t.Errorf("got %d uploads and %+v", len(plan.Uploads), vm)
	}
	s.wantNoChange("v1", Options{Restart: true})
}

func TestRefusalsChangeNothing(t *testing.T) {
	existing := func(key, value string) func(*site) {
		return func(s *site) {
			s.VMs[102] = &pvetest.VM{Host: "pve2", Config: pve.Config{"name": "rt02", "ide2": "none,media=cdrom"}}
			s.VMs[102].Config[key] = value
		}
	}
	edited := func(from, to string) func(*site) {
		return func(s *site) { s.fleet(strings.Replace(twoNodes, from, to, 1)) }
	}
	for reason, prepare := range map[string]func(*site){
		`VM 102 is called "mail"`:            existing("name", "mail"),
		"scsi1 of VM 102 holds local-lvm:vm": existing("scsi1", "local-lvm:vm-102-disk-0"),
		"scsi3 of VM 102 holds local-lvm:vm": existing("scsi3", "local-lvm:vm-102-disk-0"),
		"holds another seed":                 existing("ide0", "local-lvm:vm-102-cloudinit,media=cdrom"),
		"has no CD drive at ide2":            existing("ide2", "local-lvm:vm-102-disk-0"),
		`locked for "backup"`:                existing("lock", "backup"),
		"pve_node must be one of pve1, pve2": edited("pve_node: pve2, ", ""),
		"it has no vmid":                     edited("vmid: 102, ", ""),
		"deploy needs format: iso":           edited("vmid: 102", "vmid: 102, format: vfat"),
		`nfs does not take "import"`:         edited("vmid: 102", "vmid: 102, iso_storage: nfs"),
		"pve2 has no storage ceph":           edited("vmid: 102", "vmid: 102, disk_storage: ceph"),
		"is not what fleet wrote":            func(s *site) { testenv.WriteFiles(t, s.dir, map[string]string{"out/rt02/cidata.iso": "x"}) },
		"not an ISO from routerd-iso":        func(s *site) { testenv.WriteFiles(t, s.dir, map[string]string{"v1": "x"}) },
	} {
		s := newSite(t)
		prepare(s)
		_, err := s.deploy("v1", Options{Restart: true})
		if testenv.WantError(t, err, reason); s.Changes != nil {
			t.Errorf("%s: it made the requests %q", reason, s.Changes)
		}
	}
}

func TestTrustAndTheToken(t *testing.T) {
	c := pvetest.New(t)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
	for reason, access := range map[string]pve.Access{
		"":                                     {URL: c.URL + "/api2/json/", Token: pvetest.Token + "\r\n", CA: ca},
		"--pve-fingerprint " + c.Fingerprint(): {URL: c.URL, Token: pvetest.Token},
		"not the pinned one":                   {URL: c.URL, Token: pvetest.Token, Fingerprint: strings.Repeat("ab", 32)},
		"does not take the token":              {URL: c.URL, Token: pvetest.Token + "0", CA: ca},
		"USER@REALM!ID=SECRET":                 {URL: c.URL, Token: strings.ReplaceAll(pvetest.Token, "!", " ")},
		"write it as https://":                 {URL: strings.Replace(c.URL, "https", "http", 1), Token: pvetest.Token},
		"no PEM certificate":                   {URL: c.URL, Token: pvetest.Token, CA: c.Certificate().Raw},
	} {
		client, err := pve.New(access)
		if err == nil {
			_, err = client.Hosts(t.Context())
		}
		if reason == "" {
			testenv.Must(t, err)
		} else if testenv.WantError(t, err, reason); strings.Contains(err.Error(), "4b1f0c52") {
			t.Errorf("the secret is in: %v", err)
		}
	}
}
