package pve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Hosts returns the names of the cluster's nodes.
func (c *Client) Hosts(ctx context.Context) (names []string, err error) {
	var hosts []struct{ Node string }
	err = c.get(ctx, "/nodes", nil, &hosts)
	for _, host := range hosts {
		names = append(names, host.Node)
	}
	return names, err
}

// VM says where a guest is.
type VM struct {
	ID   int    `json:"vmid"`
	Host string `json:"node"`
	// Type is qemu, or lxc for a container.
	Type string `json:"type"`
}

func (vm VM) path(rest string) string {
	return fmt.Sprintf("/nodes/%s/qemu/%d/%s", url.PathEscape(vm.Host), vm.ID, rest)
}

// VMs returns the guests that the token may audit.
func (c *Client) VMs(ctx context.Context) (all []VM, err error) {
	err = c.get(ctx, "/cluster/resources", url.Values{"type": {"vm"}}, &all)
	return all, err
}

// Config is a VM's settings. Under "digest" is what stands for all of them.
type Config map[string]string

// UnmarshalJSON takes numbers as text.
func (c *Config) UnmarshalJSON(data []byte) error {
	var raw map[string]json.RawMessage
	err := json.Unmarshal(data, &raw)
	*c = Config{}
	for key, value := range raw {
		text := string(value)
		_ = json.Unmarshal(value, &text) // What is no string stays as it is written.
		(*c)[key] = text
	}
	return err
}

// Config returns the settings in force, without those that wait for the next start.
func (c *Client) Config(ctx context.Context, vm VM) (config Config, err error) {
	err = c.get(ctx, vm.path("config"), url.Values{"current": {"1"}}, &config)
	return config, err
}

// Running asks the VM's host, as the cluster's list lags.
func (c *Client) Running(ctx context.Context, vm VM) (bool, error) {
	var state struct{ Status string }
	err := c.get(ctx, vm.path("status/current"), nil, &state)
	return state.Status != "stopped", err
}

// form turns an empty value into the deletion of its key.
func (c Config) form() url.Values {
	form := url.Values{}
	for key, value := range c {
		if value == "" {
			key, value = "delete", strings.TrimPrefix(form.Get("delete")+","+key, ",")
		}
		form.Set(key, value)
	}
	return form
}

// Create makes a VM, which is stopped.
func (c *Client) Create(ctx context.Context, vm VM, config Config) error {
	form := config.form()
	form.Set("vmid", strconv.Itoa(vm.ID))
	return c.do(ctx, "/nodes/"+url.PathEscape(vm.Host)+"/qemu", form)
}

// Set changes some settings, unless the config no longer has that digest. A running VM's CD is swapped at once.
func (c *Client) Set(ctx context.Context, vm VM, changes Config, digest string) error {
	form := changes.form()
	form.Set("digest", digest)
	return c.do(ctx, vm.path("config"), form)
}

// Start powers a VM on.
func (c *Client) Start(ctx context.Context, vm VM) error { return c.power(ctx, vm, "start", nil) }

// Stop shuts a VM down, and cuts its power if that takes too long.
func (c *Client) Stop(ctx context.Context, vm VM) error {
	return c.power(ctx, vm, "shutdown", url.Values{"timeout": {"120"}, "forceStop": {"1"}})
}

// power waits for the VM itself: under high availability the task only queues the request.
func (c *Client) power(ctx context.Context, vm VM, verb string, form url.Values) error {
	if err := c.do(ctx, vm.path("status/"+verb), form); err != nil {
		return err
	}
	const polls = 480
	for range polls {
		if running, err := c.Running(ctx, vm); err != nil || running == (verb == "start") {
			return err
		} else if err := c.Pause(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("its %s has not happened after %v", verb, polls*c.Poll)
}

// ReadFile asks the guest's agent.
func (c *Client) ReadFile(ctx context.Context, vm VM, path string) ([]byte, error) {
	var file struct{ Content string }
	err := c.get(ctx, vm.path("agent/file-read"), url.Values{"file": {path}}, &file)
	return []byte(file.Content), err
}
