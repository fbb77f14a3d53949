package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// echoDisk returns a disk whose boot sector writes itself to the second sector,
// prints "@", and then answers each key on the serial port with the next letter.
func echoDisk(t *testing.T) string {
	t.Helper()
	testenv.Program(t, "qemu-system-x86_64")
	disk := make([]byte, 1<<20)
	copy(disk, []byte{
		0xb8, 0x01, 0x03, 0xb9, 0x02, 0x00, 0xb6, 0x00, 0xbb, 0x00, 0x7c, 0xcd, 0x13, // int 13h: write one sector
		0xb0, '@', // mov al, '@'
		0xba, 0xf8, 0x03, 0xee, // print: mov dx, 0x3f8; out dx, al
		0xb2, 0xfd, 0xec, 0xa8, 0x01, 0x74, 0xfb, // wait for a key
		0xb2, 0xf8, 0xec, 0xfe, 0xc0, 0xeb, 0xee, // in al, dx; inc al; jmp print
	})
	copy(disk[510:], "\x55\xaa")
	return writeTemp(t, "a disk,readonly=on:1", disk)
}

func writeTemp(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func startEcho(t *testing.T, opts Options) *Machine {
	t.Helper()
	opts.Accel, opts.CPUs, opts.MemoryMiB = TCG, 1, 64
	m, err := Start(bounded(t), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.PowerCut)
	if _, err := m.Console.Expect(bounded(t), "@"); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestBootsFromEveryBusAndKeepsWritesOnlyWhenAsked(t *testing.T) {
	for i, bus := range []Bus{IDE, SATA, VirtioSCSI, LSI, VirtioBlk, NVMe, USB} {
		t.Run(string(bus), func(t *testing.T) {
			t.Parallel()
			image := Disk{Path: echoDisk(t), Bus: bus, Writes: []Writes{Keep, Discard}[i%2]}
			other := Disk{Path: writeTemp(t, "blank", make([]byte, 1<<20)), Bus: bus}
			startEcho(t, Options{Image: image, Disks: []Disk{other}}).PowerCut()
			data, err := os.ReadFile(image.Path)
			if err != nil {
				t.Fatal(err)
			}
			if written := bytes.Equal(data[:512], data[512:1024]); written != (image.Writes == Keep) {
				t.Errorf("the guest's write reached the file: %v", written)
			}
		})
	}
}

func TestBootsEveryFormat(t *testing.T) {
	for format, options := range map[string]string{"qcow2": "compat=1.1", "vpc": "subformat=fixed,force_size", "vmdk": "subformat=streamOptimized"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "disk")
			out, err := exec.Command(testenv.Program(t, "qemu-img"), "convert", "-O", format, "-o", options, echoDisk(t), path).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if got, _, err := sniff(path); got != format {
				t.Errorf("sniffed %q, %v", got, err)
			}
			startEcho(t, Options{Image: Disk{Path: path}})
			if err := os.Link(path, path+".raw"); err != nil {
				t.Fatal(err)
			}
			if got, _, err := sniff(path + ".raw"); got != "raw" {
				t.Errorf("a file named .raw is taken for %q, %v", got, err)
			}
		})
	}
}

func TestConsoleScreenAndForwards(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	m := startEcho(t, Options{
		Image: Disk{Path: echoDisk(t)}, Console: &log,
		NICs: []NIC{{}, {Silent: true, Model: "e1000"}}, Forwards: []Forward{{GuestPort: 22}, {GuestPort: 80}},
	})
	ctx := bounded(t)
	fmt.Fprint(m.Console, "HAL")
	if before, err := m.Console.Expect(ctx, "M"); before != "IB" {
		t.Errorf("typing gave %q, %v", before, err)
	}
	if screen, err := m.Screenshot(ctx); err != nil || screen.Bounds().Dx() < 640 {
		t.Errorf("no screenshot: %v", err)
	}
	ssh, _ := m.Forwarded(ctx, 22)
	if web, err := m.Forwarded(ctx, 80); !strings.HasPrefix(ssh, "127.0.0.1:") || web == ssh || err != nil {
		t.Errorf("forwards are at %q and %q, %v", ssh, web, err)
	}
	if err := m.Unsilence(ctx, 1); err != nil {
		t.Error(err)
	}
	if err := m.Attach(ctx, strings.NewReader("\x1d")); err != nil {
		t.Errorf("Ctrl-] gave %v", err)
	}
	m.PowerCut()
	if _, err := m.Console.Expect(ctx, "more"); !errors.Is(err, ErrStopped) {
		t.Errorf("waiting on a dead console gave %v", err)
	}
	if _, err := m.Exec(ctx, "true"); !errors.Is(err, ErrStopped) {
		t.Errorf("a command for a dead guest gave %v", err)
	}
	if log.String() != "@IBM" {
		t.Errorf("the log holds %q", &log)
	}
}

func TestStartPassesOnQEMUsComplaint(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for want, opts := range map[string]Options{
		"abacus":          {CPU: "abacus"},
		"host forwarding": {Forwards: []Forward{{HostPort: taken.Addr().(*net.TCPAddr).Port, GuestPort: 22}}},
	} {
		opts.Image.Path, opts.Accel = echoDisk(t), TCG
		if _, err := Start(bounded(t), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}

// TestQEMUDiesWithItsParent runs itself as that parent.
func TestQEMUDiesWithItsParent(t *testing.T) {
	if disk := os.Getenv("VM_TEST_DISK"); disk != "" {
		fmt.Println(startEcho(t, Options{Image: Disk{Path: disk}}).process.cmd.Process.Pid)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	tmp := t.TempDir()
	parent := exec.CommandContext(bounded(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "VM_TEST_DISK="+echoDisk(t), "TMPDIR="+tmp)
	_, inErr := parent.StdinPipe()
	out, outErr := parent.StdoutPipe()
	if err := errors.Join(inErr, outErr, parent.Start()); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(out, &pid); err != nil {
		t.Fatal(err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	for ctx := bounded(t); ; time.Sleep(10 * time.Millisecond) {
		// A zombie has no command line.
		if cmdline, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); len(cmdline) == 0 {
			break
		} else if ctx.Err() != nil {
			t.Fatal("QEMU outlived its parent")
		}
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
