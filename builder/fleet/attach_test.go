package fleet

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const attachFleet = `defaults: {role: "it's \"$(touch pwned)\" ../x"}
nodes:
  - {hostname: plain, vmid: 101, state: false}
  - {hostname: full, vmid: 102, config: vault, mac: "bc:24:11:00:00:08", address: 192.0.2.8/24}
  - {hostname: moved, iso_storage: nas, snippet_storage: nas, disk_storage: zfs, seed_slot: sata1, state_slot: scsi10, state_size: 1G}
  - {hostname: own, config: vault, delivery: customize}
  - {hostname: aws, provider: aws}
  - {hostname: azure, provider: azure}
  - {hostname: oci, provider: oci}
`

func attachSite(t *testing.T) site {
	s := newSite(t, map[string]string{"fleet.yaml": attachFleet})
	s.write("fleet.yaml", Options{})
	return s
}

// script runs an attach command against the stand-ins for Proxmox's tools.
func (s site) script(name string, args ...string) (string, error) {
	cmd := exec.Command(s.path("out/"+name), args...)
	cmd.Env = append(os.Environ(), "PVE="+s.path("pve"), "PATH="+testenv.Path(s.t, "builder/fleet/testdata/fake-pve")+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestAttachCommandsPassShellcheck(t *testing.T) {
	s := attachSite(t)
	var scripts []string
	for name := range s.tree() {
		if strings.HasSuffix(name, ".sh") {
			scripts = append(scripts, s.path("out/"+name))
			want(t, strings.Contains(s.read("out/"+name), "pwned"), false)
		}
	}
	want(t, len(scripts), 10)
	if output, err := exec.Command(testenv.Program(t, "shellcheck"), scripts...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	want(t, s.inspect("plain/cidata.iso").NodeRole, `it's "$(touch pwned)" ../x`)
}

func TestProxmoxAttach(t *testing.T) {
	testenv.Program(t, "mkfs.ext4")
	const state = "102|--scsi3|local-lvm:0,import-from=ROUTERD_STATE ext4 1073741824,serial=ROUTERD_STATE|"
	const plainSeed = "scsi1: local:iso/plain-cidata.iso,media=cdrom\n"
	s := attachSite(t)
	for _, tc := range []struct {
		name, script, vmid, vm string
		calls                  []string
		uploads                map[string]string
		refusal, warning       string
	}{
		{
			name: "ISO", script: "full/attach-pve-iso.sh", vm: "ide2: local:iso/live.iso,media=cdrom\nscsi1: none,media=cdrom\nscsi10: zfs:vm-102-disk-1\n",
			calls:   []string{"102|--scsi1|local:iso/full-cidata.iso,media=cdrom|", "102|--scsi2|local:iso/full-config.iso,media=cdrom|", state},
			uploads: map[string]string{"local/iso/full-cidata.iso": "full/cidata.iso", "local/iso/full-config.iso": "full/config.iso"},
		},
		{
			name: "snippet", script: "full/attach-pve-snippet.sh", vm: "cicustom: vendor=local:snippets/v.yaml,user=local:snippets/old.yaml\nvirtio0: zfs:vm-102-disk-5,serial=ROUTERD_STATE\n",
			calls: []string{
				"102|--cicustom|user=local:snippets/full-user-data.yaml,network=local:snippets/full-network-config.yaml,vendor=local:snippets/v.yaml|",
				"102|--scsi1|local-lvm:cloudinit|", "102|--scsi2|local:iso/full-config.iso,media=cdrom|",
			},
			uploads: map[string]string{"local/snippets/full-user-data.yaml": "full/user-data.yaml", "local/snippets/full-network-config.yaml": "full/network-config.yaml"},
		},
		{
			name: "what an earlier run attached is withdrawn", script: "plain/attach-pve-snippet.sh",
			vm:    "cicustom: network=local:snippets/plain-network-config.yaml\nscsi5: local-lvm:vm-101-cloudinit,media=cdrom\nscsi2: local:iso/plain-config.iso,media=cdrom\n",
			calls: []string{"101|--cicustom|user=local:snippets/plain-user-data.yaml|", "101|--delete|scsi2|"},
		},
		{
			name: "other storage and slots", script: "moved/attach-pve-iso.sh", vmid: "102",
			calls: []string{"102|--sata1|nas:iso/moved-cidata.iso,media=cdrom|", "102|--scsi10|zfs:0,import-from=ROUTERD_STATE ext4 1073741824,serial=ROUTERD_STATE|"},
		},
		{name: "no id", script: "moved/attach-pve-iso.sh", refusal: "give the VM's id"},
		{name: "no such VM", script: "full/attach-pve-iso.sh", vmid: "999", refusal: "does not exist"},
		{name: "seed slot taken", script: "full/attach-pve-iso.sh", vm: "scsi1: local:iso/not-full-cidata.iso,media=cdrom\n", refusal: "scsi1 of VM 102 holds"},
		{name: "config slot taken", script: "full/attach-pve-snippet.sh", vm: "scsi2: zfs:vm-102-disk-1\n", refusal: "scsi2 of VM 102 holds"},
		{name: "state slot taken", script: "full/attach-pve-iso.sh", vm: "scsi3: zfs:vm-102-disk-1\n", refusal: "scsi3 of VM 102 holds"},
		{name: "ISO beside a drive", script: "full/attach-pve-iso.sh", vm: "ide0: local:102/vm-102-cloudinit.qcow2,media=cdrom\n", refusal: "second seed"},
		{name: "drive beside an ISO", script: "full/attach-pve-snippet.sh", vm: "scsi4: local:iso/full-cidata.iso,media=cdrom\n", refusal: "second seed"},
		{name: "ISO beside another node's", script: "full/attach-pve-iso.sh", vm: "scsi4: local:iso/other-cidata.iso,media=cdrom\n", refusal: "scsi4 would be a second seed"},
		{name: "drive beside another node's ISO", script: "full/attach-pve-snippet.sh", vm: "ide0: nas:iso/other-cidata.iso\n", refusal: "ide0 would be a second seed"},
		{name: "the node's name", script: "plain/attach-pve-iso.sh", vm: "name: Plain.example.net\n" + plainSeed},
		{name: "another name", script: "plain/attach-pve-iso.sh", vm: "name: db1\n" + plainSeed, warning: "warning: VM 101 is called db1"},
		{name: "another config", script: "plain/attach-pve-iso.sh", vm: "scsi2: local:iso/other-config.iso\n" + plainSeed, warning: "scsi2 may hold another node's config"},
		{name: "no snippets", script: "moved/attach-pve-snippet.sh", vmid: "102", refusal: `storage nas does not take "snippets"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			must(t, os.RemoveAll(s.path("pve")))
			for name, content := range map[string]string{"log": "", "101.conf": tc.vm, "102.conf": tc.vm} {
				s.put("pve/"+name, content)
			}
			// The second run must find nothing left to do.
			for range 2 {
				output, err := s.script(tc.script, strings.Fields(tc.vmid)...)
				if (err != nil) != (tc.refusal != "") || !strings.Contains(output, tc.refusal) {
					t.Fatalf("want refusal %q, got %v:\n%s", tc.refusal, err, output)
				}
				if strings.Contains(output, "warning") != (tc.warning != "") || !strings.Contains(output, tc.warning) {
					t.Errorf("want warning %q, got:\n%s", tc.warning, output)
				}
				want(t, strings.TrimSpace(s.read("pve/log")), strings.Join(tc.calls, "\n"))
			}
			for upload, source := range tc.uploads {
				want(t, s.read("pve/"+upload) == s.read("out/"+source), true)
			}
			if _, err := os.Stat(s.path("pve/local")); tc.refusal != "" && err == nil {
				t.Error("a file was uploaded before the refusal")
			}
		})
	}
}

func TestCloudArgument(t *testing.T) {
	s := attachSite(t)
	for cloud, argument := range map[string]string{"aws": "--user-data|file://", "azure": "--user-data|", "oci": "--user-data-file|"} {
		script, expected := cloud+"/attach-"+cloud+".sh", "a b|"+argument+s.path("out/"+cloud+"/user-data.yaml|")
		output, err := s.script(script, "printf", "%s|", "a b")
		must(t, err)
		want(t, output, expected)
		printed, err := s.script(script)
		must(t, err)
		pasted, err := exec.Command("bash", "-c", "printf '%s|' 'a b' "+printed).Output()
		must(t, err)
		want(t, string(pasted), expected)
	}
}
