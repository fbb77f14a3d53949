package network

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func put(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// The networkd here is a model of systemd 249, which stops a link's DHCP client only when the link gets another profile.
func TestLinksAreReleasedOnSystemd249(t *testing.T) {
	root := t.TempDir()
	const link = networkdState + "/links/2"
	put(t, root, map[string]string{
		profileDir + "/" + dhcpProfile: "[Network]\nDHCP=ipv4\n", networkdState + "/state": "", busSocket: "", "sys/class/net/ens3/ifindex": "2\n",
		link: "ADMIN_STATE=configured\nNETWORK_FILE=/" + profileDir + "/" + dhcpProfile + "\n",
	})
	hasClient := true
	reload := func(context.Context, string, ...string) error {
		state := "ADMIN_STATE=unmanaged\n"
		if profiles, _ := filepath.Glob(filepath.Join(root, profileDir, "*")); len(profiles) > 0 {
			text, _ := os.ReadFile(profiles[0])
			hasClient, state = strings.Contains(string(text), "DHCP=ipv4"), "ADMIN_STATE=configured\nNETWORK_FILE="+strings.TrimPrefix(profiles[0], root)+"\n"
		}
		put(t, root, map[string]string{link: state})
		return nil
	}
	err := Own(root, reload, time.Minute).Set(t.Context())
	if left, _ := os.ReadDir(filepath.Join(root, profileDir)); err != nil || hasClient || len(left) > 0 {
		t.Errorf("the DHCP client runs: %v; the profiles are %v: %v", hasClient, left, err)
	}
}

func TestCardCountsOnceUdevHasNamedIt(t *testing.T) {
	root := t.TempDir()
	for name, index := range map[string]string{"ens3": "2", "eth1": "3"} {
		dir := "sys/class/net/" + name
		put(t, root, map[string]string{dir + "/type": "1\n", dir + "/address": "52:54:00:00:00:0" + index, dir + "/ifindex": index, dir + "/device/vendor": ""})
	}
	put(t, root, map[string]string{"run/udev/control": "", "run/udev/data/n2": ""})
	names := func() (all []string) {
		for _, card := range NICs(root) {
			all = append(all, card.Name)
		}
		return all
	}
	if !Naming(root) || !slices.Equal(names(), []string{"ens3"}) {
		t.Errorf("while udev is at work the cards are %v", names())
	}
	put(t, root, map[string]string{"run/udev/data/n3": ""})
	if Naming(root) || !slices.Equal(names(), []string{"ens3", "eth1"}) {
		t.Errorf("once udev has kept the name the cards are %v", names())
	}
}
