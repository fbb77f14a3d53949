// Command stand-in-routerd takes routerd's place in test images. It is not
// routerd: it does only what the bootstrap's tests need to observe.
//
// "validate --config F" rejects a config with a resource of the kind RejectMe.
//
// "serve" records in /run/stand-in-routerd how it found the node:
//
//	network   the paths in /etc/systemd/network and /run/systemd/network
//	config    router.yaml
//	env       its environment
//
// It then sets up each DHCPv4Client and IPv4StaticAddress through
// systemd-networkd, creates the file "ready" there, and waits to be stopped.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gopkg.in/yaml.v3"
)

const (
	configPath = "/usr/local/etc/routerd/router.yaml"
	recordDir  = "/run/stand-in-routerd"
	profiles   = "/run/systemd/network/10-stand-in-"
)

type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct{ Ifname, Interface, Address string }
}

func main() {
	err := errors.New("usage: routerd serve | routerd validate --config FILE")
	switch args := os.Args[1:]; {
	case slices.Equal(args, []string{"serve"}):
		err = serve()
	case len(args) == 3 && args[0] == "validate" && args[1] == "--config":
		_, _, err = load(args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "stand-in routerd:", err)
		os.Exit(1)
	}
}

func load(path string) ([]byte, []resource, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	var config struct {
		Spec struct{ Resources []resource }
	}
	if err := yaml.Unmarshal(data, &config); err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(config.Spec.Resources, func(r resource) bool { return r.Kind == "RejectMe" }) {
		return nil, nil, errors.New("unsupported resource kind RejectMe")
	}
	return data, config.Spec.Resources, nil
}

func serve() error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	config, resources, err := load(configPath)
	if err != nil {
		return err
	}
	for _, old := range glob(profiles + "*") {
		if err := os.Remove(old); err != nil {
			return err
		}
	}
	found := append(glob("/etc/systemd/network/*"), glob("/run/systemd/network/*")...)
	err = errors.Join(
		write(recordDir+"/network", strings.Join(found, "\n")),
		write(recordDir+"/config", string(config)),
		write(recordDir+"/env", strings.Join(os.Environ(), "\n")),
		configureLinks(resources),
		write(recordDir+"/ready", ""),
	)
	if err == nil {
		<-stop
	}
	return err
}

func configureLinks(resources []resource) error {
	for _, link := range resources {
		if link.Kind != "Interface" {
			continue
		}
		profile := "[Match]\nName=" + link.Spec.Ifname + "\n[DHCPv4]\nClientIdentifier=mac\nUseHostname=no\n[Network]\n"
		for _, r := range resources {
			switch {
			case r.Spec.Interface != link.Metadata.Name:
			case r.Kind == "DHCPv4Client":
				profile += "DHCP=ipv4\n"
			case r.Kind == "IPv4StaticAddress":
				profile += "Address=" + r.Spec.Address + "\n"
			}
		}
		if err := write(profiles+link.Spec.Ifname+".network", profile); err != nil {
			return err
		}
	}
	if out, err := exec.Command("networkctl", "reload").CombinedOutput(); err != nil {
		return fmt.Errorf("networkctl reload: %w: %s", err, out)
	}
	return nil
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	return paths
}

func write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
