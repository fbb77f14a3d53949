package vm

import (
	"bufio"
	"encoding/binary"
	"net"
	"strings"
	"testing"
	"time"
)

// card is QEMU's end of a cable.
type card struct {
	net.Conn
	frames *bufio.Reader
}

func plugCard(t *testing.T, cable *Cable) card {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { theirs.Close() })
	_ = theirs.SetDeadline(time.Now().Add(time.Minute))
	cable.plug(ours)
	return card{theirs, bufio.NewReader(theirs)}
}

func (c card) say(t *testing.T, text string) {
	t.Helper()
	if _, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)); err != nil {
		t.Fatal(err)
	}
}

func (c card) hear(t *testing.T, want string) {
	t.Helper()
	if frame, ok := readFrame(c.frames); !ok || string(frame[4:]) != want {
		t.Fatalf("heard %q, want %q", frame, want)
	}
}

func TestCableCarriesAFrameToEveryOtherCard(t *testing.T) {
	var cable Cable
	a, b, c := plugCard(t, &cable), plugCard(t, &cable), plugCard(t, &cable)
	jumbo := strings.Repeat("x", 9018)
	a.say(t, jumbo)
	b.hear(t, jumbo)
	c.hear(t, jumbo)
	c.Close()
	b.say(t, "reply")
	a.hear(t, "reply")
}

func TestDeafCardHoldsUpNoOther(t *testing.T) {
	var cable Cable
	a, b, _ := plugCard(t, &cable), plugCard(t, &cable), plugCard(t, &cable)
	for range 2 * backlog {
		a.say(t, "frame")
		b.hear(t, "frame")
	}
}

func TestCardOnACableIsChecked(t *testing.T) {
	for reason, nic := range map[string]NIC{
		"without a MAC": {Cable: new(Cable)},
		"IPv6-only":     {Cable: new(Cable), MAC: "52:54:00:00:00:01", IPv6Only: true},
	} {
		if err := (Options{NICs: []NIC{nic}}).Check(); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}
