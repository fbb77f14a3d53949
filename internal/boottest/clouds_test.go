//go:build system

package boottest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/source/sourcetest"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestClouds(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct {
		fake   func(sourcetest.Instance) *sourcetest.Cloud
		smbios string
		// failures are what the service answers while it starts up.
		path     string
		failures []int
	}{
		"aws":   {sourcetest.AWS, "type=1,manufacturer=Amazon EC2", "/latest", []int{503}},
		"azure": {sourcetest.Azure, "type=3,asset=7783-7084-3265-9085-8269-3286-77", "/metadata", []int{410, 410, 429}},
		"oci":   {sourcetest.OCI, "type=3,asset=OracleCloud.com", "/opc", []int{404}},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			key, config := newKey(t), linklessConfig(provider)
			// The config gives no link an address, so SSH works only if the uplink keeps its lease.
			cloud := c.fake(sourcetest.Instance{
				ID: "id-1", Hostname: "on-" + provider, Keys: []string{key.public},
				UserData: fmt.Sprintf("#cloud-config\nrouterd: {config_url: %s/router.yaml, config_sha256: %q, keep_uplink_dhcp: true}\n",
					vm.ServerURL, bundle.Digest([]byte(config))),
			})
			cloud.FailNext(c.path, c.failures...)
			server := http.NewServeMux()
			server.Handle("/", cloud)
			server.HandleFunc("/router.yaml", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, config) })

			g := boot(t, vm.Options{SMBIOS: []string{c.smbios}, KernelArgs: []string{"routerd.metadata_url=" + vm.ServerURL}, Handler: server})
			s := g.wantOK("on-" + provider)
			if s.Provider != provider || s.InstanceID != "id-1" || s.Config.Source != status.FromURL || cloud.Ready() != (provider == "azure") {
				t.Errorf("ready is %v after %q:\n%s", cloud.Ready(), cloud.Requests(), s.Text())
			}
			if got, err := g.ssh(key, "root", "hostname; cat /usr/local/etc/routerd/router.yaml"); got+"\n" != "on-"+provider+"\n"+config {
				t.Errorf("got %q, %v", got, err)
			}
			g.want("ls /etc/systemd/network", "80-routerd-keep-"+firstCard+".network")
			checkHealthy(g, "on-"+provider)
		})
	}
}
