package vm

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
)

const (
	// maxFrame is the size of QEMU's own buffer for one frame.
	maxFrame = 4096 + 65536
	// backlog is how many frames wait for a card before more are dropped.
	backlog = 512
)

// Cable is an Ethernet segment that any number of cards share, in one machine or
// in several. Every frame reaches every other card, as on a hub. It is made of
// sockets between this process and QEMU, and ends nowhere else. The zero value
// is ready for use.
type Cable struct {
	mu    sync.Mutex
	cards map[chan []byte]bool
}

// plug joins a card to the cable, until QEMU's end of conn closes.
func (c *Cable) plug(conn net.Conn) {
	card := make(chan []byte, backlog)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cards == nil {
		c.cards = map[chan []byte]bool{}
	}
	c.cards[card] = true
	go func() {
		for frame := range card {
			_, _ = conn.Write(frame) // The reader sees why it failed.
		}
	}()
	go func() {
		defer conn.Close()
		defer c.unplug(card)
		for from := bufio.NewReader(conn); ; {
			frame, ok := readFrame(from)
			if !ok {
				return
			}
			c.send(frame, card)
		}
	}()
}

func (c *Cable) unplug(card chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.cards, card)
	close(card)
}

// send never waits, so a guest that does not read holds up no other.
func (c *Cable) send(frame []byte, from chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for card := range c.cards {
		if card != from {
			offer(card, frame)
		}
	}
}

// readFrame returns a frame with the four bytes of length that QEMU puts before it.
func readFrame(r *bufio.Reader) ([]byte, bool) {
	header, err := r.Peek(4)
	if err != nil || binary.BigEndian.Uint32(header) > maxFrame {
		return nil, false
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(header))
	_, err = io.ReadFull(r, frame)
	return frame, err == nil
}
