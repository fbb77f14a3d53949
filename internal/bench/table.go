package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// contender is a way to build the image.
type contender string

const (
	ours         contender = "routerd-iso"
	release      contender = "release"
	conventional contender = "conventional"
	liveBuild    contender = "live-build"
)

type quantity struct{ name, unit string }

var (
	coldBuild    = quantity{"build, empty cache", "s"}
	overlayBuild = quantity{"rebuild after an overlay edit", "s"}
	payloadBuild = quantity{"rebuild with a new 250 MB payload", "s"}
	isoSize      = quantity{"ISO size", "MB"}
	bootTime     = quantity{"power-on to login prompt, TCG", "s"}

	firstAddress = quantity{"power-on to routerd's first address, TCG", "s"}
	fleetFirst   = quantity{"fleet, 10,000 nodes", "CPU s"}
	fleetRerun   = quantity{"fleet, after one has changed", "CPU s"}

	virtualSize    = quantity{"ISO size with hardware: virtual", "MB"}
	peakMemory     = quantity{"peak memory of routerd-iso", "MB"}
	bootstrapSize  = quantity{"size of routerd-bootstrap", "MB"}
	copyTime       = quantity{"cp of the ISO", "s"}
	customizeTime  = quantity{"customize", "s"}
	payloadBuild10 = quantity{"rebuild with a new 2,500 MB payload", "s"}
	filesBuild     = quantity{"rebuild with 1,000 overlay files", "s"}
	filesBuild10   = quantity{"rebuild with 10,000 overlay files", "s"}
)

// growth is a kind of fleet that is measured at its size, and at a tenth of it.
type growth struct {
	name  string
	nodes int
}

var templated, checked = growth{"a template", fleetNodes}, growth{"--image", checkedNodes}

func (g growth) time(nodes int) quantity {
	return quantity{fmt.Sprintf("%d nodes with %s", nodes, g.name), "CPU s"}
}

func (g growth) memory(nodes int) quantity { return quantity{g.time(nodes).name, "MB"} }

type series struct {
	who  contender
	what quantity
}

// figures holds every measurement. One that was not taken reads as NaN.
type figures map[series][]float64

func (f figures) record(who contender, what quantity, value float64) {
	key := series{who, what}
	f[key] = append(f[key], value)
	fmt.Printf("%-13s %-41s %s\n", who, what.name, show(value, " "+what.unit))
}

func (f figures) median(who contender, what quantity) float64 {
	values := slices.Sorted(slices.Values(f[series{who, what}]))
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (f figures) print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "median (runs)\t%s\t%s\t%s\tagainst conventional\tmust reach\t\n", ours, conventional, liveBuild)
	f.printSpeed(table, coldBuild, 4)
	f.printSpeed(table, overlayBuild, 80)
	f.printSpeed(table, payloadBuild, 20)
	share := f.median(ours, isoSize) / f.median(conventional, isoSize)
	fmt.Fprintf(table, "%s\t%s\t0.55\t%s\n", f.cells(isoSize, ours, conventional, liveBuild), show(share, " of it"), verdict(share, 0.55))
	f.printSpeed(table, bootTime, 3)

	fmt.Fprintf(table, "\nmedian (runs)\t%s\t%s\tagainst the release\tmust reach\t\n", ours, release)
	f.printGain(table, overlayBuild, 1)
	f.printGain(table, firstAddress, 1.4)
	f.printGain(table, fleetFirst, 2)
	f.printGain(table, fleetRerun, 5)

	fmt.Fprint(table, "\nalso held\tmeasured\tat most\t\n")
	peak := math.NaN()
	if values := f[series{ours, peakMemory}]; len(values) > 0 {
		peak = slices.Max(values)
	}
	printLimit(table, peakMemory.name+", any build", peak, 300, " MB")
	printLimit(table, virtualSize.name, f.median(ours, virtualSize), 115, " MB")
	printLimit(table, bootstrapSize.name, f.median(ours, bootstrapSize), 12, " MB")
	printLimit(table, "customize, against cp", f.median(ours, customizeTime)/f.median(ours, copyTime), 2, " times")
	printLimit(table, "rebuild with ten times the payload", f.median(ours, payloadBuild10)/f.median(ours, payloadBuild), 10, " times")
	printLimit(table, "rebuild with ten times the overlay", f.median(ours, filesBuild10)/f.median(ours, filesBuild), 10, " times")
	for _, g := range []growth{templated, checked} {
		name := "ten times the nodes with " + g.name
		printLimit(table, name+", time", f.median(ours, g.time(g.nodes))/f.median(ours, g.time(g.nodes/10)), 10, " times")
		printLimit(table, name+", memory", f.median(ours, g.memory(g.nodes))/f.median(ours, g.memory(g.nodes/10)), 10, " times")
	}
	table.Flush()
}

func (f figures) printSpeed(w io.Writer, what quantity, goal float64) {
	printRatio(w, f.cells(what, ours, conventional, liveBuild), f.median(conventional, what)/f.median(ours, what), goal)
}

func (f figures) printGain(w io.Writer, what quantity, goal float64) {
	printRatio(w, f.cells(what, ours, release), f.median(release, what)/f.median(ours, what), goal)
}

func printRatio(w io.Writer, cells string, speed, goal float64) {
	fmt.Fprintf(w, "%s\t%s\t%g\t%s\n", cells, show(speed, " times faster"), goal, verdict(goal, speed))
}

func printLimit(w io.Writer, name string, value, limit float64, unit string) {
	fmt.Fprintf(w, "%s\t%s\t%g%s\t%s\n", name, show(value, unit), limit, unit, verdict(value, limit))
}

func (f figures) cells(what quantity, contenders ...contender) string {
	row := what.name
	for _, who := range contenders {
		row += "\t" + show(f.median(who, what), fmt.Sprintf(" %s (%d)", what.unit, len(f[series{who, what}])))
	}
	return row
}

func show(value float64, suffix string) string {
	switch {
	case math.IsNaN(value):
		return "-"
	case value < 10:
		return fmt.Sprintf("%.2f%s", value, suffix)
	}
	return fmt.Sprintf("%.1f%s", value, suffix)
}

// verdict says whether low is at most high.
func verdict(low, high float64) string {
	switch {
	case low <= high:
		return "pass"
	case low > high:
		return "MISS"
	}
	return "not measured"
}
