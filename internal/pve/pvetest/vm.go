package pvetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

// VM is running if it has a Guest.
type VM struct {
	Host   string
	Config pve.Config
	Guest  Guest
	// HA has a start or shutdown happen only after its task has ended.
	HA bool

	queued []func()
}

func (vm *VM) stop() {
	if vm.Guest != nil {
		vm.Guest.Stop()
	}
	vm.Guest = nil
}

func (vm *VM) digest() string { return digest.Key(vm.Config)[:40] }

var (
	driveKey = regexp.MustCompile(`^(ide[0-3]|sata[0-5]|scsi([12]?\d|30))$`)
	cardKey  = regexp.MustCompile(`^net\d+$`)
	cardForm = regexp.MustCompile(`^(virtio|e1000)(=[0-9A-F]{2}(?::[0-9A-F]{2}){5})?((?:,(?:bridge|tag|firewall)=[\w.-]+)*)$`)
	bridge   = regexp.MustCompile(`bridge=([^,]+)`)
	cdForm   = regexp.MustCompile(`^[\w-]+:iso/[^,]+,media=cdrom(,size=\w+)?$`)
	diskForm = regexp.MustCompile(`^([\w-]+):0,import-from=([\w-]+:import/[^,]+)(,serial=\w{1,20})?$`)
)

// options gives each plain setting its form, and the end of its privilege's name.
var options = map[string][2]string{
	"name": {`[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?`, "Options"}, "ostype": {"l26", "Options"}, "agent": {"[01]", "Options"}, "onboot": {"[01]", "Options"},
	"memory": {`\d{2,}`, "Memory"}, "cores": {`[1-9]\d*`, "CPU"}, "scsihw": {"lsi|virtio-scsi-(pci|single)", "HWType"}, "serial0": {"socket", "HWType"},
	"boot": {`order=[\w;]+`, "Disk"},
}

func isSetting(key string) bool {
	return options[key][0] != "" || driveKey.MatchString(key) || cardKey.MatchString(key)
}

// check is all that is done before a task starts.
func (c *Cluster) check(id int, settings map[string]string) {
	path := fmt.Sprint("/vms/", id)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch value, isDrive := settings[key], driveKey.MatchString(key); {
		case isDrive && cdForm.MatchString(value):
			c.need(path, "VM.Config.CDROM")
		case isDrive && diskForm.MatchString(value):
			c.need(path, "VM.Config.Disk")
			c.need("/storage/"+storage(diskForm.FindStringSubmatch(value)[1], "images").Name, "Datastore.AllocateSpace")
		case cardKey.MatchString(key) && cardForm.MatchString(value):
			c.need(path, "VM.Config.Network")
			c.need("/sdn/zones/localnetwork/"+bridge.FindStringSubmatch(value)[1], "SDN.Use")
		case options[key][0] != "" && regexp.MustCompile("^("+options[key][0]+")$").MatchString(value):
			c.need(path, "VM.Config."+options[key][1])
		default:
			badParameter(key, "invalid format")
		}
	}
}

// apply stores the settings as Proxmox prints them: with a card's MAC, and a drive's size.
func (c *Cluster) apply(id int, vm *VM, settings map[string]string) {
	for key, value := range settings {
		disk, card := diskForm.FindStringSubmatch(value), cardForm.FindStringSubmatch(value)
		switch {
		case disk != nil:
			volume := fmt.Sprintf("%s:vm-%d-disk-%s.raw", disk[1], id, key)
			if said, err := exec.Command("qemu-img", "convert", "-f", "qcow2", "-O", "raw", c.Path(vm.Host, disk[2]), c.Path(vm.Host, volume)).CombinedOutput(); err != nil {
				dief("cannot import from '%s' - %v %s", disk[2], err, strings.TrimSpace(string(said)))
			}
			value = volume + disk[3] + ",size=1G"
		case card != nil && card[2] == "":
			value = fmt.Sprintf("%s=BC:24:11:FF:%02X:0%s%s", card[1], id%256, key[len(key)-1:], card[3])
		case cdForm.MatchString(value) && !strings.Contains(value, "size="):
			value += ",size=1M"
		}
		vm.Config[key] = value
	}
	c.drives(vm)
}

func (c *Cluster) create(r *http.Request) any {
	settings := params(r, func(key string) bool { return key == "vmid" || isSetting(key) })
	id, err := strconv.Atoi(settings["vmid"])
	if delete(settings, "vmid"); err != nil || id < 100 {
		badParameter("vmid", "invalid format")
	}
	c.need(fmt.Sprint("/vms/", id), "VM.Allocate")
	if c.check(id, settings); c.VMs[id] != nil {
		dief("unable to create VM %d - VM %[1]d already exists on node '%s'", id, c.VMs[id].Host)
	}
	vm := &VM{Host: r.PathValue("node"), Config: pve.Config{}}
	return c.fork(vm.Host, "qmcreate", func() {
		c.apply(id, vm, settings)
		c.VMs[id] = vm
	})
}

func (c *Cluster) find(r *http.Request, privilege string) (int, *VM) {
	id, _ := strconv.Atoi(r.PathValue("vmid"))
	c.need(fmt.Sprint("/vms/", id), privilege)
	if c.VMs[id] == nil || c.VMs[id].Host != r.PathValue("node") {
		dief("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", r.PathValue("node"), id)
	}
	return id, c.VMs[id]
}

func (c *Cluster) getConfig(r *http.Request) any {
	params(r, only("current"))
	_, vm := c.find(r, "VM.Audit")
	config := map[string]json.RawMessage{"digest": []byte(strconv.Quote(vm.digest()))}
	for key, value := range vm.Config {
		if config[key] = []byte(strconv.Quote(value)); key == "cores" || key == "onboot" {
			config[key] = []byte(value)
		}
	}
	return config
}

func (c *Cluster) setConfig(r *http.Request) any {
	settings := params(r, func(key string) bool { return key == "digest" || key == "delete" || isSetting(key) })
	id, vm := c.find(r, "VM.Audit")
	seen, gone := settings["digest"], strings.FieldsFunc(settings["delete"], func(r rune) bool { return r == ',' })
	delete(settings, "digest")
	delete(settings, "delete")
	c.check(id, settings)
	return c.fork(vm.Host, "qmconfig", func() {
		if seen != vm.digest() {
			dief("checksum mismatch (file change by other user?)")
		} else if vm.Guest != nil {
			c.t.Errorf("VM %d is changed while it runs, which swaps its CDs at once", id)
		}
		for _, key := range slices.Concat(gone, slices.Collect(maps.Keys(settings))) {
			if old := vm.Config[key]; driveKey.MatchString(key) && old != "" && !strings.Contains(old, "media=cdrom") {
				c.t.Errorf("VM %d loses its disk %s", id, old)
			}
			delete(vm.Config, key)
		}
		c.apply(id, vm, settings)
	})
}

func (c *Cluster) getStatus(r *http.Request) any {
	_, vm := c.find(r, "VM.Audit")
	if len(vm.queued) > 0 {
		vm.queued[0]()
		vm.queued = vm.queued[1:]
	}
	if vm.Guest != nil {
		return map[string]string{"status": "running"}
	}
	return map[string]string{"status": "stopped"}
}

func (c *Cluster) power(vm *VM, kind string, work func()) string {
	if vm.HA {
		return c.fork(vm.Host, "ha"+kind[2:], func() { vm.queued = append(vm.queued, func() {}, work) })
	}
	return c.fork(vm.Host, kind, work)
}

func (c *Cluster) start(r *http.Request) any {
	params(r, only())
	id, vm := c.find(r, "VM.PowerMgmt")
	return c.power(vm, "qmstart", func() {
		if vm.Guest != nil {
			dief("VM %d already running", id)
		}
		for _, value := range vm.Config {
			if name := bridge.FindStringSubmatch(value); name != nil && name[1] != "vmbr0" && name[1] != "vmbr1" {
				dief("bridge '%s' does not exist", name[1])
			}
		}
		guest, err := c.Boot(maps.Clone(vm.Config), c.drives(vm))
		must(err)
		vm.Guest = guest
	})
}

func (c *Cluster) shutdown(r *http.Request) any {
	params(r, only("timeout", "forceStop"))
	_, vm := c.find(r, "VM.PowerMgmt")
	return c.power(vm, "qmshutdown", vm.stop)
}

func (c *Cluster) readFile(r *http.Request) any {
	id, vm := c.find(r, "VM.GuestAgent.FileRead")
	if vm.Config["agent"] != "1" {
		dief("No QEMU guest agent configured")
	} else if vm.Guest == nil {
		dief("VM %d is not running", id)
	}
	data, err := vm.Guest.ReadFile(params(r, only("file"))["file"])
	if err != nil {
		dief("QEMU guest agent is not running")
	}
	return map[string]string{"content": string(data)}
}
