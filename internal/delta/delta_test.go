package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var image = noise(1, 2<<20)

// overhead is what every download by an index takes: the index and the first chunk.
func overhead(t *testing.T, image []byte) int {
	return len(indexOf(image)) + int(chunksOf(t, image)[0].size)
}

func TestOnlyMissingChunksAreFetchedAndNeighboursTogether(t *testing.T) {
	c := chunksOf(t, image)
	s := publish(image)
	d, _ := s.download(t, flipped(image, c[10].offset, c[11].offset, c[13].offset))
	wantDownloaded(t, d, image, overhead(t, image)+int(c[10].size+c[11].size+c[13].size))
	span := func(first, last int) string { return fmt.Sprintf("bytes=%d-%d", c[first].offset, c[last].end()-1) }
	if diff := cmp.Diff([]string{span(0, 0), span(10, 11), span(13, 13)}, s.asked()); diff != "" {
		t.Errorf("the ranges differ (-want +got):\n%s", diff)
	}
}

func TestContentIsFoundWhereverTheNodeHasIt(t *testing.T) {
	zeros := slices.Concat(image[:300_000], make([]byte, 1<<20))
	for name, c := range map[string]struct {
		image []byte
		have  [][]byte
		// seams counts where the old content breaks off. The cuts take a few chunks to agree again.
		seams int
	}{
		"after an insertion": {image, [][]byte{slices.Concat(image[:500_000], image[501_001:])}, 1},
		"after a removal":    {image, [][]byte{slices.Concat(image[:500_000], noise(2, 77_777), image[500_000:])}, 1},
		"before garbage":     {image, [][]byte{slices.Concat(image, noise(2, 500_000))}, 1},
		"in two images":      {image, [][]byte{image[1<<20:], nil, image[:1<<20]}, 1},
		"once for many":      {zeros, [][]byte{zeros[:500_000]}, 1},
		"all of it":          {image, [][]byte{image}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := publish(c.image).download(t, c.have...)
			if got, most := wantImage(t, d, c.image), overhead(t, c.image)+c.seams*3*maxChunk; got > most {
				t.Errorf("downloaded %d bytes, want at most %d", got, most)
			}
		})
	}
}

func TestWhatIsRightIsNotWrittenAgain(t *testing.T) {
	c := chunksOf(t, image)
	d, to := publish(image).download(t, image)
	copy(to.data, flipped(image, c[5].offset))
	wantDownloaded(t, d, image, overhead(t, image))
	if want := c[0].size + c[5].size; to.written != want {
		t.Errorf("wrote %d bytes, want %d", to.written, want)
	}
}

func TestWhatCannotBeReadIsDownloaded(t *testing.T) {
	worn := chunksOf(t, image)[20].offset
	d, _ := publish(image).download(t)
	d.Have = append(d.Have, io.NewSectionReader(readerFunc(func(p []byte, offset int64) (int, error) {
		if n := copy(p, image[min(offset, worn):worn]); n < len(p) {
			return n, errors.New("input/output error")
		}
		return len(p), nil
	}), 0, capacity))
	wantDownloaded(t, d, image, overhead(t, image)+len(image)-int(worn))
}

func TestBrokenRangesResumeWithoutUsingUpTheAttempts(t *testing.T) {
	s := publish(image)
	s.image = breaking(200_000, s.image)
	d, _ := s.download(t)
	got := wantImage(t, d, image)
	if requests := len(s.asked()); requests < 10 || got > len(image)+requests*maxChunk {
		t.Errorf("downloaded %d bytes in %d requests", got, requests)
	}
}

func TestALaterRunResumes(t *testing.T) {
	c := chunksOf(t, image)
	s, busy := publish(image), status(http.StatusServiceUnavailable)
	s.image = inTurn(s.image, breaking(int(c[30].offset-c[1].offset)+5, s.image), busy, busy, busy, s.image)
	d, _ := s.download(t)
	if result, _ := wantFailure(t, d, "status 503"); int(result.Downloaded) != len(indexOf(image))+int(c[30].offset)+5 {
		t.Errorf("the first run gave %+v", result)
	}
	wantDownloaded(t, d, image, overhead(t, image)+len(image)-int(c[30].offset))
}

func TestAServerWithoutRangesIsReadOnce(t *testing.T) {
	for name, s := range map[string]*site{
		"sized":       {image: rangeless(file(image)), index: file(indexOf(image))},
		"unsized":     {image: unsized(image), index: file(indexOf(image))},
		"stale index": {image: rangeless(file(image)), index: file(indexOf(slices.Concat(image, image)))},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := s.download(t, image)
			if got := wantImage(t, d, image); got <= len(image) || got > len(image)+2000 || len(s.asked()) != 1 {
				t.Errorf("downloaded %d bytes by %q", got, s.asked())
			}
		})
	}
}

func TestAServerMayStopServingRanges(t *testing.T) {
	s := publish(image)
	s.image = inTurn(s.image, rangeless(s.image))
	d, _ := s.download(t, flipped(image, 500_000, 1_500_000))
	wantDownloaded(t, d, image, overhead(t, image)+len(image))
}

func TestWrongRangesGiveAWholeDownload(t *testing.T) {
	s := publish(image)
	s.image = lying(s.image)
	d, _ := s.download(t, image)
	wantDownloaded(t, d, image, len(indexOf(image))+len(image))
}

func TestAnIndexIsRetried(t *testing.T) {
	s := publish(image)
	s.index = inTurn(status(http.StatusServiceUnavailable), breaking(100, s.index), s.index)
	d, _ := s.download(t, image)
	wantDownloaded(t, d, image, 100+overhead(t, image))
}

func TestWithoutASoundIndexTheWholeIsDownloaded(t *testing.T) {
	good, page := indexOf(image), []byte("<!doctype html><title>Sign in</title>")
	for name, c := range map[string]struct {
		index http.HandlerFunc
		read  int
	}{
		"404":               {inTurn(status(http.StatusNotFound), file(good)), 0},
		"403":               {inTurn(status(http.StatusForbidden), file(good)), 0},
		"500":               {status(http.StatusInternalServerError), 0},
		"damaged":           {file(flipped(good, 50)), len(good)},
		"cut":               {file(good[:100]), 100},
		"always broken":     {breaking(100, file(good)), 3 * 100},
		"newer":             {file(seal(flipped(good[:len(good)-trailerSize], int64(len(magic))))), len(good)},
		"a page":            {file(page), len(page)},
		"oversize":          {file(image), 0},
		"oversize, unsized": {unsized(image), maxIndexSize + 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := (&site{image: file(image), index: c.index}).download(t, image)
			d.Retry.AlsoPassing = []int{http.StatusForbidden, http.StatusNotFound}
			wantDownloaded(t, d, image, c.read+len(image))
		})
	}
}

func TestAStaleIndexGivesAWholeDownload(t *testing.T) {
	chunks := chunksOf(t, image)
	for name, c := range map[string]struct {
		indexed, have []byte
		wasted        int64
	}{
		"of a smaller image":    {image[:1<<20], image[:1<<20], 0},
		"of too big an image":   {slices.Concat(image, image), nil, 0},
		"of the running image":  {flipped(image, 568), flipped(image, 568), chunks[0].size},
		"wrong in a later part": {flipped(image, chunks[9].offset), image, chunks[0].size + chunks[9].size},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := (&site{image: file(image), index: file(indexOf(c.indexed))}).download(t, c.have)
			wantDownloaded(t, d, image, len(indexOf(c.indexed))+int(c.wasted)+len(image))
		})
	}
}

func TestAWholeDownloadResumesOrStartsOver(t *testing.T) {
	const cut = 500_000
	good, other := file(image), noise(2, len(image))
	for name, c := range map[string]struct {
		image  http.HandlerFunc
		wasted int
	}{
		"breaks often":         {breaking(cut, good), 0},
		"unsized at first":     {inTurn(breaking(cut, unsized(image)), good), 0},
		"no ranges":            {rangeless(inTurn(breaking(cut, good), good)), cut},
		"wrong ranges":         {lying(inTurn(breaking(cut, good), good)), cut},
		"replaced":             {inTurn(breaking(cut, tagged(`"1"`, file(other))), tagged(`"2"`, good)), cut},
		"replaced by a larger": {inTurn(breaking(cut, file(other[:1<<20])), good), cut},
		"replaced by a smaller": {
			inTurn(breaking(len(image)+1, file(noise(2, capacity))), good), len(image) + 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := (&site{image: c.image, index: status(http.StatusNotFound)}).download(t)
			wantDownloaded(t, d, image, c.wasted+len(image))
		})
	}
}

func TestTooBigAnImageIsRefusedBeforeAnyWrite(t *testing.T) {
	for name, s := range map[string]*site{
		"by both":       publish(image),
		"by the server": {image: file(image), index: status(http.StatusNotFound)},
		"by the index":  {image: unsized(image), index: file(indexOf(image))},
		"stale index":   {image: file(image), index: file(indexOf(image[:1<<20]))},
	} {
		t.Run(name, func(t *testing.T) {
			d, to := s.download(t, image)
			d.Capacity = int64(len(image)) - 1
			_, err := wantFailure(t, d, "it needs 2097152 bytes, and there is room for 2097151")
			if got, _ := errors.AsType[TooBigError](err); got != (TooBigError{d.Capacity + 1, d.Capacity}) || to.written > 0 {
				t.Errorf("got %+v after %d bytes were written", got, to.written)
			}
			d.Capacity++
			wantImage(t, d, image)
		})
	}
}

func TestAnImageOfUnknownSizeStopsAtTheCapacity(t *testing.T) {
	s := &site{image: unsized(image), index: status(http.StatusNotFound)}
	d, to := s.download(t)
	d.Capacity = 1 << 20
	if _, _ = wantFailure(t, d, "there is room for 1048576"); to.written > d.Capacity || len(s.asked()) != 1 {
		t.Errorf("wrote %d bytes from %d requests", to.written, len(s.asked()))
	}
}

func TestFailuresGiveTheirReasonAndEnd(t *testing.T) {
	good, index, absent := file(image), file(indexOf(image)), status(http.StatusNotFound)
	for name, c := range map[string]struct {
		site     *site
		have     []byte
		reason   string
		requests int
	}{
		"no image":           {&site{image: absent, index: index}, nil, "status 404", 1},
		"nothing":            {&site{image: absent, index: absent}, nil, "status 404", 1},
		"never a chunk":      {&site{image: breaking(100, good), index: index}, nil, "unexpected EOF", 3},
		"never further":      {&site{image: rangeless(breaking(100_000, good)), index: index}, nil, "unexpected EOF", 4},
		"never resumes":      {&site{image: lying(breaking(100_000, good)), index: absent}, nil, "cannot resume: the server sent another range", 4},
		"bad disk, fetching": {publish(image), nil, "input/output error", 2},
		"bad disk, copying":  {publish(image), image, "input/output error", 1},
		"bad disk, whole":    {&site{image: good, index: absent}, nil, "input/output error", 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, to := c.site.download(t, c.have)
			to.full = 1 << 20
			if _, _ = wantFailure(t, d, c.reason); len(c.site.asked()) != c.requests {
				t.Errorf("asked for %q, want %d requests", c.site.asked(), c.requests)
			}
		})
	}
	_, _ = wantFailure(t, Download{URL: "http://127.0.0.1/%zz?" + query}, "not a valid URL")
}

func TestScanningEndsWithTheContext(t *testing.T) {
	for _, scanned := range []string{"To", "Have"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		stopped, reads := errors.New("stopped"), 0
		disk := readerFunc(func(p []byte, offset int64) (int, error) {
			cancel(stopped)
			reads++
			return bytes.NewReader(image).ReadAt(p, offset)
		})
		d, to := publish(image).download(t)
		if scanned == "Have" {
			d.Have = append(d.Have, io.NewSectionReader(disk, 0, capacity))
		} else {
			d.To = struct {
				io.ReaderAt
				io.WriterAt
			}{disk, to}
		}
		if _, err := d.Run(ctx); !errors.Is(err, stopped) || reads != 1 {
			t.Errorf("%s: got %v after %d reads", scanned, err, reads)
		}
	}
}

func TestBeside(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.org/a.iso":             "https://example.org/a.iso.chunks",
		"https://example.org/a.iso?b=c/d.iso?e": "https://example.org/a.iso.chunks?b=c/d.iso?e",
		"https://u:p@example.org/a%2Fb%3F#c?d":  "https://u:p@example.org/a%2Fb%3F.chunks#c?d",
	} {
		if got := Beside(address, Extension); got != want {
			t.Errorf("%s gave %s, want %s", address, got, want)
		}
	}
}
