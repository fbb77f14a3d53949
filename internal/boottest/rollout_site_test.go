//go:build system && slow

package boottest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	followerSecret = "SECRET-5c1e"
	followerFleet  = `base_url: ` + vm.ServerURL + `
defaults:
  delivery: follow
  follow_interval: %s
  confirm_timeout: %s
  config: site
  ssh_key: [%s]
  vars: {net: %d, second_card: %s}
nodes:
  - {hostname: rt01, links: [wan, lan], vars: {id: 1}}
  - {hostname: rt02, links: [wan, lan], vars: {id: 2}}
  - {hostname: rt03, links: [wan, lan], vars: {id: 3}}
`
)

// followers is an operator's folder, and the lab of the three routers in it.
type followers struct {
	t        *testing.T
	dir      string
	ann, bob sshKey
	// keys are the files of those who may log in.
	keys []string
	// port is where the nodes' requests arrive.
	port  string
	lab   *runningLab
	nodes []labNode
}

func newFollowers(t *testing.T) *followers {
	f := &followers{t: t, ann: newKey(t), bob: newKey(t), port: unusedPort(t)}
	f.keys = []string{f.ann.pubPath, f.bob.pubPath}
	f.dir = writeFiles(t, map[string]string{
		"site/secrets/psk": followerSecret,
		"site/router.yaml.tmpl": routerYAML("${hostname}",
			managedLink("wan", "ens18"), netResource("IPv4StaticAddress", "wan", "interface: wan, address: 10.0.2.15/24"),
			managedLink("lan", "${second_card}"), netResource("IPv4StaticAddress", "lan", "interface: lan, address: 172.16.0.${id}/24"),
			netResource("IPv4StaticAddress", "service", "interface: wan, address: 172.17.${net}.${id}/32")),
	})
	return f
}

func (f *followers) path(name string) string { return filepath.Join(f.dir, name) }

// edit writes the fleet file.
func (f *followers) edit(net int, secondCard string) {
	interval, confirm := "10s", "30s"
	if realRouterd() {
		// A node sends no report while routerd applies a config, and is silent after three intervals.
		interval, confirm = "40s", "90s"
	}
	testenv.WriteFiles(f.t, f.dir, map[string]string{"fleet.yaml": fmt.Sprintf(followerFleet, interval, confirm, strings.Join(f.keys, ", "), net, secondCard)})
}

// run runs a line of shell in the folder, and returns all that it printed.
func (f *followers) run(wantStatus int, line string) string {
	f.t.Helper()
	start := time.Now()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", line)
	cmd.Dir, cmd.Env = f.dir, append(labEnv(f.t), "IMAGE="+image(f.t))
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantStatus {
		f.t.Fatalf("%s: %v, want the exit status %d\n%s", line, err, wantStatus, said)
	}
	f.t.Logf("$ %s (%.0fs)\n%s", line, time.Since(start).Seconds(), said)
	return string(said)
}

func (f *followers) wantSaid(said, pattern string) {
	f.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(said) {
		f.t.Errorf("want %q in:\n%s", pattern, said)
	}
}

func unusedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// daemon returns once a server listens at the port, with the function that stops it.
func (f *followers) daemon(port string, argv ...string) (stop func()) {
	f.t.Helper()
	var said bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = f.dir, &said, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testenv.Must(f.t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // If it has ended by itself, the log says why.
		_ = cmd.Wait()
		f.t.Logf("%s said:\n%s", filepath.Base(argv[0]), &said)
	})
	f.t.Cleanup(stop)
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			conn.Close()
			return stop
		} else if time.Since(start) > time.Minute {
			f.t.Fatalf("%s: %v", argv[0], err)
		}
	}
}

func (f *followers) serve(port string) (stop func()) {
	return f.daemon(port, program(f.t), "serve", "out", "--listen", "127.0.0.1:"+port, "--admin", "127.0.0.1:0")
}

// nginx runs the manual's example, in front of the serve at that port.
func (f *followers) nginx(servePort string) (stop func()) {
	site := strings.NewReplacer("listen 80;", "listen 127.0.0.1:"+f.port+";", "/srv/fleet", f.path("out"), "8080", servePort).
		Replace(readFile(f.t, testenv.Path(f.t, "docs", "examples", "nginx.conf")))
	config := "daemon off; master_process off; pid nginx.pid; error_log stderr;\nevents {}\nhttp {\naccess_log access.log;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path nginx-temp;\n"
	}
	testenv.Must(f.t, os.WriteFile(f.path("nginx.conf"), []byte(config+site+"}\n"), 0o644))
	return f.daemon(f.port, testenv.Program(f.t, "nginx"), "-p", f.dir, "-c", f.path("nginx.conf"))
}

// ssh logs in to a node, which must have the key that known_hosts gives for the name.
func (f *followers) ssh(node, name string, key sshKey) string {
	f.t.Helper()
	port := regexp.MustCompile(node + `: result=.* ssh=127\.0\.0\.1:(\d+)`).FindStringSubmatch(readFile(f.t, f.lab.log))[1]
	args := []string{"-F", "none", "-i", key.path, "-p", port}
	for _, option := range []string{
		"StrictHostKeyChecking=yes", "UserKnownHostsFile=" + f.path("out/known_hosts"), "GlobalKnownHostsFile=none", "HostKeyAlias=" + name,
		"BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "ConnectTimeout=60",
	} {
		args = append(args, "-o", option)
	}
	said, _ := exec.CommandContext(f.t.Context(), testenv.Program(f.t, "ssh"), slices.Concat(args, []string{"root@127.0.0.1", "hostname"})...).CombinedOutput()
	return strings.TrimSpace(string(said))
}

// wantLogins tries ann's key and bob's on every node.
func (f *followers) wantLogins(bobToo bool) {
	f.t.Helper()
	for _, n := range f.nodes {
		f.wantSaid(f.ssh(n.name, n.name, f.ann), "^"+n.name+"$")
		if bob := f.ssh(n.name, n.name, f.bob); bobToo {
			f.wantSaid(bob, "^"+n.name+"$")
		} else {
			f.wantSaid(bob, `Permission denied \(publickey\)`)
		}
	}
}

// wantNet checks that every node has the addresses that the template gives it, and no earlier one.
func (f *followers) wantNet(net int) {
	f.t.Helper()
	for i, n := range f.nodes {
		n.want(`ip -4 -o address | grep -o '172\.1[67]\.[0-9.]*/' | sort | xargs`, fmt.Sprintf("172.16.0.%d/ 172.17.%d.%[1]d/", i+1, net))
	}
}

func (f *followers) bootIDs() (ids []string) {
	for _, n := range f.nodes {
		ids = append(ids, n.sh("cat /proc/sys/kernel/random/boot_id"))
	}
	return ids
}
