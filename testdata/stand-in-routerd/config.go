package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const configPath = "/usr/local/etc/routerd/router.yaml"

//go:embed kinds.txt
var knownKinds string

// actedOn are the kinds whose spec is read.
var actedOn = []string{"Interface", "IPv4StaticAddress", "IPv4Route", "DHCPv4Client", "ControlAPI"}

type header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
}

type config struct {
	// doc keeps the comments, which outlast a rewrite.
	doc       yaml.Node
	resources []resource
}

type resource struct {
	id
	spec spec
	node *yaml.Node
}

type id struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (i id) String() string { return i.APIVersion + "/" + i.Kind + "/" + i.Name }

type spec struct {
	IfName      string `json:"ifname,omitempty"`
	AdminUp     bool   `json:"adminUp,omitempty" yaml:"adminUp"`
	Managed     bool   `json:"managed,omitempty"`
	Interface   string `json:"interface,omitempty"`
	Address     string `json:"address,omitempty"`
	RouteMetric int    `json:"routeMetric,omitempty" yaml:"routeMetric"`
	UseRoutes   *bool  `json:"useRoutes,omitempty" yaml:"useRoutes"`
	UseDNS      *bool  `json:"useDNS,omitempty" yaml:"useDNS"`
	Type        string `json:"type,omitempty"`
	Destination string `json:"destination,omitempty"`
	Gateway     string `json:"gateway,omitempty"`
	Device      string `json:"device,omitempty"`
	Metric      int    `json:"metric,omitempty"`
	TokenFrom   struct {
		File string `json:"file"`
	} `json:"tokenFrom,omitzero" yaml:"tokenFrom"`
}

func readConfig(path string) (*config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseConfig(path, text)
}

func parseConfig(name string, text []byte) (*config, error) {
	var c config
	if err := c.parse(text); err != nil {
		return nil, fmt.Errorf("parse config %s: %w", name, err)
	}
	return &c, nil
}

func (c *config) parse(text []byte) error {
	var file struct {
		Header header `yaml:",inline"`
		Spec   struct{ Resources []yaml.Node }
	}
	if err := errors.Join(yaml.Unmarshal(text, &c.doc), c.doc.Decode(&file)); err != nil {
		return err
	}
	if h := file.Header; h.APIVersion != "routerd.net/v1alpha1" || h.Kind != "Router" || h.Metadata.Name == "" {
		return errors.New("want apiVersion routerd.net/v1alpha1, kind Router and a metadata.name")
	}
	for _, node := range file.Spec.Resources {
		r, err := parseResource(&node)
		if err != nil {
			return err
		}
		c.resources = append(c.resources, r)
	}
	return nil
}

func parseResource(node *yaml.Node) (resource, error) {
	var item struct {
		Header header `yaml:",inline"`
		Spec   yaml.Node
	}
	err := node.Decode(&item)
	r := resource{id: id{item.Header.APIVersion, item.Header.Kind, item.Header.Metadata.Name}, node: node}
	switch {
	case err != nil:
	case !slices.Contains(strings.Fields(knownKinds), r.Kind):
		err = fmt.Errorf("unsupported resource kind %s in %s", r.Kind, r.id)
	case slices.Contains(actedOn, r.Kind):
		err = item.Spec.Decode(&r.spec)
	}
	return r, err
}

// text is the config as an apply writes it back.
func (c *config) text() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(&c.doc)
	return out.Bytes(), err
}

func (c *config) of(kinds ...string) []resource {
	return slices.DeleteFunc(slices.Clone(c.resources), func(r resource) bool { return !slices.Contains(kinds, r.Kind) })
}

func (c *config) has(i id) bool {
	return slices.ContainsFunc(c.resources, func(r resource) bool { return r.id == i })
}

// ifname returns the kernel's name for the Interface that r refers to, if there is one.
func (c *config) ifname(r resource) string {
	for _, link := range c.of("Interface") {
		if link.Name == r.spec.Interface {
			return link.spec.IfName
		}
	}
	return ""
}
