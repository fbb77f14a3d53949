package vm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExecSkipsNoiseAndReportsASignal(t *testing.T) {
	ours, theirs := net.Pipe()
	defer theirs.Close()
	go func() {
		replies := []string{`{}`, `{"pid":7}`, `{"exited":false}`, `{"exited":true,"signal":9,"out-data":"AP8=","err-truncated":true}`}
		requests := json.NewDecoder(theirs)
		for _, result := range replies {
			var r request
			if requests.Decode(&r) == nil {
				fmt.Fprintf(theirs, "{\"retu\n{\"id\":999,\"return\":{\"exited\":true}}\n{\"id\":%d,\"return\":%s}\n", r.ID, result)
			}
		}
	}()
	got, err := (&Machine{agent: newClient(ours), monitor: new(client)}).Exec(bounded(t), "sleep", "9")
	if diff := cmp.Diff(Result{Stdout: []byte{0, 0xff}, Status: 137, Truncated: true}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestExecEndsWhenTheGuestRestarts(t *testing.T) {
	agent, guest := net.Pipe()
	monitor, qemu := net.Pipe()
	defer guest.Close()
	defer qemu.Close()
	go func() {
		var r request
		for requests := json.NewDecoder(guest); requests.Decode(&r) == nil && r.Execute != "guest-exec-status"; {
			fmt.Fprintf(guest, "{\"id\":%d,\"return\":{}}\n", r.ID)
		}
		fmt.Fprintln(qemu, `{"event":"RESET"}`)
	}()
	m := &Machine{agent: newClient(agent), monitor: newClient(monitor)}
	if _, err := m.Exec(bounded(t), "sleep", "9"); !errors.Is(err, ErrRestarted) {
		t.Errorf("got %v", err)
	}
}

func TestKernelArgsUndoGRUBsQuoting(t *testing.T) {
	args, err := kernelArgs("set timeout=0\nmenuentry 'a linux' {\n\tlinux /boot/vmlinuz quiet 'ds=nocloud;s=x' 'a=b c' it\\'s \"$\"\n}\nlinux /other no\n")
	if got, want := commandLine(args), `quiet ds=nocloud;s=x "a=b c" it's $`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := kernelArgs("chainloader +1\n"); err == nil || !strings.Contains(err.Error(), "no linux line") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheFirstCardIsEverOpen(t *testing.T) {
	for internet, closed := range map[bool]int{false: 3, true: 2} {
		var c command
		if err := c.addNetwork(Options{NICs: []NIC{{IPv6Only: true}, {}, {}}, Internet: internet}, 1); err != nil {
			t.Fatal(err)
		}
		args := strings.Join(c.args, " ")
		if got := strings.Count(args, "restrict=on"); got != closed {
			t.Errorf("Internet=%v closes %d networks: %s", internet, got, args)
		}
	}
}

// get fetches a path as QEMU would for the guest, through the relay.
func get(t *testing.T, port int, path string) string {
	t.Helper()
	relay := exec.CommandContext(bounded(t), "sh", "-c", relayCommand(port))
	in, err := relay.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(in, "GET %s HTTP/1.0\r\n\r\n", path)
	out, _ := relay.Output()
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(string(out))), nil)
	if err != nil {
		return "no answer"
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK {
		return string(body)
	}
	return "refused"
}

func TestServerShowsAFolderWhileItIsUp(t *testing.T) {
	dir := filepath.Dir(writeTemp(t, "router.yaml", []byte("config")))
	if err := os.Symlink(writeTemp(t, "private", []byte("private")), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	folder, err := Folder(dir)
	if err != nil {
		t.Fatal(err)
	}
	s, err := startServer(t.Context(), folder)
	if err != nil {
		t.Fatal(err)
	}
	defer s.http.Close()
	m := &Machine{server: s}
	got := []string{get(t, s.port, "/router.yaml"), get(t, s.port, "/link")}
	m.Serve(nil)
	got = append(got, get(t, s.port, "/router.yaml"))
	m.Serve(folder)
	got = append(got, get(t, s.port, "/router.yaml"))
	if diff := cmp.Diff([]string{"config", "refused", "no answer", "config"}, got); diff != "" {
		t.Error(diff)
	}
}
