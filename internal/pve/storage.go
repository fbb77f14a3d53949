package pve

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
)

// Storage is one as a host sees it.
type Storage struct {
	Name string `json:"storage"`
	// Content lists the kinds that it takes, with commas between.
	Content string `json:"content"`
	Shared  int    `json:"shared"`
}

// Storages returns those that a host has, and that the token may see.
func (c *Client) Storages(ctx context.Context, host string) (all []Storage, err error) {
	err = c.get(ctx, "/nodes/"+url.PathEscape(host)+"/storage", url.Values{"enabled": {"1"}}, &all)
	return all, err
}

// Volume is a file on a storage.
type Volume struct {
	// ID is such as local:iso/NAME.
	ID   string `json:"volid"`
	Size int64  `json:"size"`
}

func storagePath(host, storage string) string {
	return "/nodes/" + url.PathEscape(host) + "/storage/" + url.PathEscape(storage)
}

// Volumes returns a storage's of one kind: iso or import.
func (c *Client) Volumes(ctx context.Context, host, storage, kind string) (all []Volume, err error) {
	err = c.get(ctx, storagePath(host, storage)+"/content", url.Values{"content": {kind}}, &all)
	return all, err
}

// Upload is a file for a storage.
type Upload struct {
	Host, Storage, Kind, Name string
	SHA256                    string
	Size                      int64
}

// Upload overwrites in place a file that has the name, which ruins a VM that is reading it.
func (c *Client) Upload(ctx context.Context, u Upload, content io.Reader) error {
	// Proxmox wants the fields in this order, and the length in advance.
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	err := cmp.Or(form.WriteField("content", u.Kind), form.WriteField("checksum-algorithm", "sha256"), form.WriteField("checksum", u.SHA256))
	_, fileErr := form.CreateFormFile("filename", u.Name)
	head := frame.Len()
	if err := cmp.Or(err, fileErr, form.Close()); err != nil {
		return err
	}
	body := io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), content, bytes.NewReader(frame.Bytes()[head:]))
	var task string
	if err := c.send(ctx, http.MethodPost, storagePath(u.Host, u.Storage)+"/upload", form.FormDataContentType(), body, int64(frame.Len())+u.Size, &task); err != nil {
		return err
	}
	return c.await(ctx, task)
}
