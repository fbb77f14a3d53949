package fleet

import (
	"os"
	"strings"
	"testing"
)

func TestTheOperatorsFilesAreLeftAlone(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": "nodes: [{hostname: a}]", "out/a/user-data.yaml": "mine", "out/a/network-config.yaml": "mine"})
	before := s.tree()
	want(t, strings.Contains(s.try("fleet.yaml", Options{}).Problems.Error(), "a/user-data.yaml, which no earlier run wrote"), true)
	want(t, s.tree(), before)

	must(t, os.Remove(s.path("out/a/user-data.yaml")))
	s.write("fleet.yaml", Options{})
	want(t, s.write("fleet.yaml", Options{}), "unchanged a")
	want(t, s.read("out/a/network-config.yaml"), "mine")
}

func TestARemovedFilesNameIsFreeAgain(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": "nodes: [{hostname: a, config: vault}]"})
	s.write("fleet.yaml", Options{})
	s.put("fleet.yaml", "nodes: [{hostname: a}]")
	s.write("fleet.yaml", Options{})
	s.put("out/a/config.iso", "mine")
	want(t, s.write("fleet.yaml", Options{}), "unchanged a")
}

func TestALostFilesNameIsFreeAgain(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": "nodes: [{hostname: a, config: vault}]"})
	s.write("fleet.yaml", Options{})
	must(t, os.Remove(s.path("out/a/config.iso")))
	s.put("fleet.yaml", "nodes: [{hostname: a}]")
	s.write("fleet.yaml", Options{})
	s.put("out/a/config.iso", "mine")
	want(t, s.write("fleet.yaml", Options{}), "unchanged a")
}

func TestAnOutputIsNoInput(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": "nodes: [{hostname: a}]"})
	s.write("fleet.yaml", Options{})
	s.put("out/a/router.yaml", routerYAML)
	for _, input := range []string{"config: out/a/", "user_data: out/a/user-data.yaml"} {
		s.put("fleet.yaml", "nodes: [{hostname: a, "+input+"}]")
		want(t, strings.Contains(s.try("fleet.yaml", Options{}).Problems.Error(), "names a node's output folder, or a file"), true)
	}
}

func TestARunThatWasCutShortIsTakenUp(t *testing.T) {
	// A file in the place of b's folder stops the run before its manifest.
	s := newSite(t, map[string]string{"out/b": "", "fleet.yaml": "nodes: [{hostname: a}, {hostname: b}]"})
	_, err := Write(t.Context(), s.path("fleet.yaml"), []byte("nodes: [{hostname: a, config: vault}, {hostname: b}]"), Options{Output: s.path("out")})
	want(t, err != nil && strings.Contains(err.Error(), "not a directory"), true)
	must(t, os.Remove(s.path("out/b")))
	s.put("out/a/config.iso", "from that run")
	s.put("out/a/cidata.iso", "from that run")
	want(t, s.write("fleet.yaml", Options{}), "changed a, created b")
	want(t, s.tree()["a/config.iso"], "")
}

func TestADroppedNodeCanComeBack(t *testing.T) {
	s := newSite(t, map[string]string{"a.yaml": "nodes: [{hostname: a}]", "b.yaml": "nodes: [{hostname: b}]"})
	s.write("a.yaml", Options{})
	s.write("b.yaml", Options{})
	want(t, s.write("a.yaml", Options{}), "unchanged a, dropped b")
}
