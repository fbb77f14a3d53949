package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestBombsAreRefusedUnderACap reads a few megabytes that unpack to gigabytes,
// in a process that may take 128 MiB more than it starts with, and a minute.
func TestBombsAreRefusedUnderACap(t *testing.T) {
	const inChild = "BUNDLE_TEST_CAPPED"
	if os.Getenv(inChild) == "" {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	// Compressed streams may be joined end to end, so a bomb is cheap to make.
	zeros := func(format Format, mebibytes int) []byte {
		return bytes.Repeat(compressed(t, format, make([]byte, 1<<20)), mebibytes)
	}
	entry := func(format Format, name string, mebibytes int) []byte {
		var header bytes.Buffer
		must(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: int64(mebibytes) << 20}))
		return append(compressed(t, format, header.Bytes()), zeros(format, mebibytes)...)
	}
	good := tarOf(t, file(ConfigName))
	capMemory(t, 128<<20)
	for _, c := range []struct {
		data   []byte
		reason string
	}{
		{entry(TarGzip, "padding", 4096), "unpacked size is larger than the limit of 256 MiB"},
		{bytes.Repeat(entry(TarZstd, "padding", 100), 40), "unpacked size is larger than the limit of 256 MiB"},
		{slices.Concat(compressed(t, TarZstd, good), zeros(TarZstd, 4096)), "unpacked size is larger than the limit of 256 MiB"},
		{entry(TarZstd, "secrets/large", 200), "secrets is larger than the limit of 64 MiB"},
	} {
		_, err := Read(c.data)
		wantRefusal(t, err, c.reason)
	}
	_, err := Read(slices.Concat(entry(TarZstd, "padding", 255), compressed(t, TarZstd, good)))
	must(t, err)
}

func capMemory(t *testing.T, more uint64) {
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmData:")
	kibibytes, err := strconv.ParseUint(strings.Fields(rest)[0], 10, 64)
	must(t, err)
	limit := kibibytes<<10 + more
	must(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}))
}
