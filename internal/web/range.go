package web

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Range is a part of a file. It may reach past the file's end.
type Range struct{ Offset, Length int64 }

func (r Range) header() string { return fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1) }

// heldBy reports whether a 206 says that it holds all of r that the file has, and no more.
func (r Range) heldBy(resp *http.Response) bool {
	size := FileSize(resp)
	end := min(r.Offset+r.Length, size)
	return r.Offset < end &&
		resp.Header.Get("Content-Range") == fmt.Sprintf("bytes %d-%d/%d", r.Offset, end-1, size) &&
		(resp.ContentLength < 0 || resp.ContentLength == end-r.Offset)
}

// FileSize returns the size of the file that an answer is all or a part of, or -1 if it does not say.
func FileSize(resp *http.Response) int64 {
	if resp.StatusCode != http.StatusPartialContent {
		return resp.ContentLength
	}
	_, text, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
	size, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return -1
	}
	return int64(size)
}
