package main

import (
	"strings"
	"testing"
)

func TestTableJudgesMedians(t *testing.T) {
	f := figures{
		{ours, coldBuild}:            {40, 400, 30},
		{conventional, coldBuild}:    {130, 110},
		{liveBuild, coldBuild}:       {256},
		{ours, overlayBuild}:         {3},
		{conventional, overlayBuild}: {60},
		{ours, payloadBuild}:         {5},
		{ours, payloadBuild10}:       {55},
		{ours, fleetRerun}:           {4},
		{release, fleetRerun}:        {40},
		{ours, checked.memory(30)}:   {30},
		{ours, checked.memory(300)}:  {60},
		{ours, isoSize}:              {200},
		{conventional, isoSize}:      {320},
		{ours, peakMemory}:           {50, 310, 60},
	}
	var out strings.Builder
	f.print(&out)
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"empty cache 40.0 s (3) 120.0 s (2) 256.0 s (1) 3.00 times faster 4 MISS",
		"overlay edit 3.00 s (1) 60.0 s (1) - 20.0 times faster 80 MISS",
		"has changed 4.00 CPU s (1) 40.0 CPU s (1) 10.0 times faster 5 pass",
		"with --image, memory 2.00 times 10 times pass",
		"250 MB payload 5.00 s (1) - - - 20 not measured",
		"0.62 of it 0.55 MISS",
		"any build 310.0 MB 300 MB MISS",
		"ten times the payload 11.0 times 10 times MISS",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the table lacks %q:\n%s", want, &out)
		}
	}
}
