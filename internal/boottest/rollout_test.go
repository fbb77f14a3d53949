//go:build system && slow

package boottest

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

const (
	stageChange = `routerd-iso fleet fleet.yaml --image "$IMAGE" --sign-key release.key -o out --stage`
	// After each wave this prints the nodes whose staged order is in www/.
	rollOut = `routerd-iso rollout out --batch 2 --timeout 8m --publish ` +
		`'echo published $(for n in rt01 rt02 rt03; do cmp -s out/staged_orders/$n out/www/$n/order && echo $n; done)'`
	canaryFirst = `(?s)^wave 1 of 2: rt01\npublished rt01\nrt01: ok\nwave 2 of 2: rt02 rt03\npublished rt01 rt02 rt03\n.*\n3 ok, 0 failed`
	allAreOK    = "timeout 5m routerd-iso status out --watch --check"
	listMedia   = "stat -c '%n %i %y' out/*/cidata.iso out/*/config.iso"
)

func TestThreeRoutersFollowOrders(t *testing.T) {
	f := newFollowers(t)
	f.edit(1, "ens19")
	f.run(0, "routerd-iso keygen -o release; routerd-iso fleet fleet.yaml --sign-key release.key --make-host-keys -o out")
	stopServe := f.serve(f.port)
	f.lab = startLab(t, f.path("fleet.yaml"), "--sign-key", f.path("release.key"), "-o", f.path("out"), "--web-port", f.port, "--timeout", "20m")
	f.nodes = []labNode{f.lab.node("rt01"), f.lab.node("rt02"), f.lab.node("rt03")}
	f.firstContact()
	f.nothingSecretIsServed()
	boots, media := f.bootIDs(), f.run(0, listMedia)

	f.changeGoesThrough(2)
	f.badChangeStopsAtTheCanary()
	stopServe()
	servePort := unusedPort(t)
	f.serve(servePort)
	stopNginx := f.nginx(servePort)
	// The fixed change rides on the rollout that replaces the signing key.
	f.edit(4, "ens19")
	f.signingKeyIsRotated()
	f.run(0, "routerd-iso status out --check")
	f.wantNet(4)
	if !slices.Equal(f.bootIDs(), boots) || f.run(0, listMedia) != media {
		t.Error("a node has rebooted, or a seed was rewritten")
	}

	f.keys = []string{f.ann.pubPath}
	f.edit(4, "ens19")
	f.run(0, "routerd-iso fleet fleet.yaml --sign-key release.key -o out; "+allAreOK)
	f.retiredKeyIsRefused()
	f.wantLogins(false)
	stopNginx()
	for _, request := range []string{`/rt03/\w+\.tar\.zst\.age HTTP/1.1" 200 `, `/rt0\d/order HTTP/1.1" 304 `} {
		f.wantSaid(readFile(t, f.path("access.log")), `"GET `+request)
	}
	f.revokedKeyOutlastsAReboot(boots)
}

func (f *followers) firstContact() {
	if said := f.run(0, allAreOK); strings.Contains(said, "unverified") {
		f.t.Error("a report is not signed by the node's host key")
	}
	f.wantNet(1)
	f.wantLogins(true)
	f.wantSaid(f.ssh("rt01", "rt02", f.ann), "Host key verification failed")
	f.nodes[0].want("cat /usr/local/etc/routerd/secrets/psk", followerSecret)
}

// nothingSecretIsServed asks serve for every file of the operator's folder. Only orders and age files may come.
func (f *followers) nothingSecretIsServed() {
	var served []string
	testenv.Must(f.t, fs.WalkDir(os.DirFS(f.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		for _, path := range slices.Compact([]string{"../../" + name, "%2e%2e/%2e%2e/" + name, name, strings.TrimPrefix(name, "out/"), strings.TrimPrefix(name, "out/www/")}) {
			if body := f.get(path); body != "" {
				served = append(served, path)
				f.wantSaid(body, `^(\{"format":1,"node":"rt0\d",|age-encryption.org/v1\n)`)
			}
		}
		return err
	}))
	f.wantSaid(strings.Join(served, " ")+" ", `^(rt0\d/\w+\.tar\.zst\.age rt0\d/order ){3}$`)
	f.run(1, "grep -r -e "+followerSecret+" -e PRIVATE out/www")
	f.wantSaid(f.run(0, "age -d -i host-keys/rt02 out/www/rt02/*.age | tar --zstd -xO secrets/psk"), followerSecret)
}

// get returns "" unless the server gives the file.
func (f *followers) get(path string) string {
	resp, err := http.Get("http://127.0.0.1:" + f.port + "/" + path)
	testenv.Must(f.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if testenv.Must(f.t, err); resp.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (f *followers) changeGoesThrough(net int) {
	f.edit(net, "ens19")
	f.wantSaid(f.run(0, stageChange), "3 staged")
	f.wantSaid(f.run(0, rollOut), canaryFirst)
	f.run(0, "routerd-iso status out --check")
	f.wantNet(net)
}

func (f *followers) badChangeStopsAtTheCanary() {
	orders := []int64{f.nodes[1].wantOK().OrderVersion, f.nodes[2].wantOK().OrderVersion}
	f.edit(3, "ens99")
	f.run(0, stageChange)
	f.wantSaid(f.run(1, rollOut), `^wave 1 of 2: rt01\npublished rt01\nrt01: it is degraded: went back to the proven config.*Interface/lan.*\[config_rolled_back\].*\n.*2 still staged.*\n.*stopped at rt01\n$`)
	f.wantSaid(f.run(1, "routerd-iso status out --check"), `not ok: rt01 \(degraded\)\n`)
	f.wantNet(2)
	if now := []int64{f.nodes[1].wantOK().OrderVersion, f.nodes[2].wantOK().OrderVersion}; !slices.Equal(now, orders) {
		f.t.Errorf("the other nodes' orders were %d, and are %d", orders, now)
	}
}

// signingKeyIsRotated runs the manual's own lines.
func (f *followers) signingKeyIsRotated() {
	f.run(0, "cp release.key stolen.key; cp release.pub first.pub")
	_, section, _ := strings.Cut(readFile(f.t, testenv.Path(f.t, "docs", "keys.md")), "## Replace the signing key")
	_, steps, _ := strings.Cut(section, "```sh\n")
	steps, _, _ = strings.Cut(steps, "```")
	f.wantSaid(f.run(0, steps), `(?s)\nwave 1 of 3: rt01\nrt01: ok\n.*\n3 ok, 0 failed`)
	f.run(0, "head -n 1 out/www/rt01/order >line; tail -n 4 out/www/rt01/order >line.minisig; minisign -V -p release.pub -m line")
	f.run(1, "minisign -V -p first.pub -m line")
}

// retiredKeyIsRefused has the old key, which the seed still names, give bob his login back.
func (f *followers) retiredKeyIsRefused() {
	path := f.path("out/www/rt03/order")
	o, err := order.Parse([]byte(readFile(f.t, path)))
	testenv.Must(f.t, err)
	key, err := sign.LoadKey(f.path("stolen.key"), nil)
	testenv.Must(f.t, err)
	o.Version, o.Handovers, o.SSHAuthorizedKeys = o.Version+1, nil, []string{f.bob.public}
	data, err := o.Encode(key)
	testenv.Must(f.t, err)
	testenv.Must(f.t, os.WriteFile(path, data, 0o644))
	f.nodes[2].eventually("routerd-bootstrap status | grep 'an earlier order retired.*" + code.SignatureInvalid + "'")
}

func (f *followers) revokedKeyOutlastsAReboot(boots []string) {
	for _, n := range f.nodes {
		n.reboot()
	}
	for _, n := range f.nodes {
		n.awaitSlowBoot()
	}
	for i, id := range f.bootIDs() {
		if s := f.nodes[i].wantOK(); id == boots[i] || !s.Problems.Has(code.FetchFailed) {
			f.t.Errorf("want a new boot that found no server, got:\n%s", s.JSON())
		}
		// The seed in the drive is the one that the node first booted with.
		f.nodes[i].sh(`grep -aqF '` + f.bob.public + `' "$(blkid -L cidata || blkid -L CIDATA)"`)
	}
	f.wantLogins(false)
	f.wantNet(4)
}
