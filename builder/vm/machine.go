package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
)

// Machine is a running guest.
type Machine struct {
	Console *Console

	process        *process
	monitor, agent *client
	server         *server
}

// Start powers a machine on. It runs until it powers itself off, PowerCut is
// called, ctx ends or this process dies.
func Start(ctx context.Context, opts Options) (*Machine, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	m := new(Machine)
	var err error
	if m.server, err = startServer(ctx, opts.Handler); err != nil {
		return nil, err
	}
	if err := m.launch(ctx, opts.withDefaults()); err != nil {
		m.server.http.Close()
		return nil, err
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-m.process.done:
		}
		m.PowerCut()
	}()
	// QEMU takes this first command once it has accepted all of its options.
	if err := m.monitor.call(ctx, "qmp_capabilities", nil, nil); err != nil {
		if errors.Is(err, ErrStopped) {
			err = cmp.Or(m.Wait(ctx), err)
		}
		m.PowerCut()
		return nil, fmt.Errorf("cannot start the guest: %w", err)
	}
	return m, nil
}

func (m *Machine) launch(ctx context.Context, o Options) error {
	var c command
	defer c.close()
	if err := c.addHardware(o, m.server.port); err != nil {
		return err
	}
	if err := c.addKernel(o); err != nil {
		return err
	}
	accel, err := chooseAccel(ctx, o)
	if err != nil {
		return err
	}
	c.add("-accel", string(accel), "-cpu", cmp.Or(o.CPU, accel.defaultCPU(o.Arch)))
	if err := m.connect(&c, o); err != nil {
		return err
	}
	m.process, err = c.start(boards[o.Arch])
	return err
}

func (c *command) addHardware(o Options, serverPort int) error {
	var drives []drive
	for _, disk := range o.allDisks() {
		d, err := disk.open(o)
		if err != nil {
			return err
		}
		drives = append(drives, d)
	}
	storage, err := driveArgs(drives, o.isQ35())
	if err != nil {
		return err
	}
	firmware, err := boards[o.Arch].firmwareArgs(o.Firmware)
	if err != nil {
		return err
	}
	c.add("-nodefaults", "-no-user-config", "-display", "none",
		"-machine", o.Machine, "-smp", strconv.Itoa(o.CPUs), "-m", strconv.Itoa(o.MemoryMiB))
	c.add(boards[o.Arch].args...)
	c.add(firmware...)
	if err := c.addNetwork(o, serverPort); err != nil {
		return err
	}
	c.add(storage...)
	for _, table := range o.SMBIOS {
		c.add("-smbios", table)
	}
	return nil
}

// connect adds the console, the monitor and the agent's port. Each closes by
// itself when QEMU's end does.
func (m *Machine) connect(c *command, o Options) error {
	c.add("-serial", "chardev:console", "-mon", "chardev=monitor,mode=control",
		"-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0")
	conn, err := c.channel("console")
	if err != nil {
		return err
	}
	m.Console = newConsole(conn, o.Console)
	if conn, err = c.channel("monitor"); err != nil {
		return err
	}
	m.monitor = newClient(conn)
	if conn, err = c.channel("agent"); err != nil {
		return err
	}
	m.agent = newClient(conn)
	return nil
}
