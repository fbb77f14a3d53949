package web

import (
	"errors"
	"io"
	"net/http"
)

// ReadAll returns an answer's body, or a final TooLargeError if it has more than limit bytes.
func ReadAll(resp *http.Response, limit int64) ([]byte, error) {
	if resp.ContentLength > limit {
		return nil, Final(TooLargeError(limit))
	}
	body, err := readAll(http.MaxBytesReader(nil, resp.Body, limit), resp.ContentLength)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, Final(TooLargeError(limit))
	} else if err != nil {
		return nil, err
	}
	return body, nil
}

// readAll takes no more memory than a size that is known, as a node may have little.
func readAll(r io.Reader, size int64) ([]byte, error) {
	if size < 0 {
		return io.ReadAll(r)
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return body, err
}

// watchedBody tells how much each read brings.
type watchedBody struct {
	io.ReadCloser
	arrived func(n int)
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.arrived(n)
	return n, err
}
