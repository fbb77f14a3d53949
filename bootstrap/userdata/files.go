package userdata

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// maxFileBytes bounds the decoded content of all write_files together.
const maxFileBytes = 16 << 20

const routerConfigPath = "/usr/local/etc/routerd/router.yaml"

// files leaves out an item that has any bad value: a file with another owner or
// mode than was meant is worse than none.
func (r *reader) files(f field) (files []File) {
	for _, item := range r.list(f) {
		var file File
		if r.errorFree(func() { file = r.file(item) }) {
			files = append(files, file)
		}
	}
	return files
}

func (r *reader) file(item field) File {
	file := File{Mode: 0o644, Owner: "root", Group: "root"}
	var content field
	var encoding string
	ok := r.errorFree(func() {
		r.fields(item, setters{
			"path":        r.setText(&file.Path, normalisePath),
			"content":     func(f field) { content = f },
			"encoding":    r.setText(&encoding, normaliseEncoding),
			"permissions": func(f field) { r.mode(f, &file.Mode) },
			"owner":       func(f field) { r.owner(f, &file) },
			"append":      r.setBool(&file.Append),
			"defer":       r.setBool(&file.Defer),
			"source":      func(f field) { r.source(f, &file) },
		})
	})
	if ok && file.Path == "" {
		r.invalid(item, "has no path", "add one")
	}
	if file.Path == routerConfigPath && !file.Defer {
		r.report(item.Node, diag.Warningf(code.FileOverwritten, "write_files names %s, which a node replaces by the config that it chooses", routerConfigPath).
			WithHint("give the config by routerd.config_url, or on a config disk"))
	}
	if !yamldoc.IsNull(content.Node) {
		file.Content = r.content(content, encoding)
	}
	if r.wantSecrets && file.Content != nil {
		if kind := hiddenSecret(file, content.Value); kind != "" {
			r.secrets = append(r.secrets, r.origin.locate(secretProblem(kind), content.Node))
		}
	}
	return file
}

// normalisePath takes a relative path from the root, where cloud-init runs.
func normalisePath(text string) (string, error) {
	if strings.HasSuffix(text, "/") || path.Join("/", text) == "/" {
		return "", errors.New("it must name a file, not a directory")
	}
	return checkLine(path.Join("/", text))
}

func normaliseEncoding(text string) (string, error) {
	text = strings.NewReplacer("base64", "b64", "gzip", "gz").Replace(strings.ToLower(text))
	if !slices.Contains([]string{"b64", "gz", "gz+b64", "text/plain"}, text) {
		return "", errors.New("it must be b64, gzip, gz+b64 or text/plain")
	}
	return text, nil
}

func (r *reader) content(f field, encoding string) []byte {
	if f.Kind != yaml.ScalarNode {
		r.report(f.Node, yamldoc.WrongType(f.Node, f.path, "text").WithHint(`write "content: |" and indent the text below it`))
		return nil
	}
	data, err := []byte(f.Value), error(nil)
	if f.Tag == "!!binary" {
		data, err = decodeBase64(data)
	}
	if err == nil && strings.HasSuffix(encoding, "b64") {
		data, err = decodeBase64(data)
	}
	if err == nil && strings.HasPrefix(encoding, "gz") {
		data, err = gunzip(data, max(maxFileBytes-r.fileBytes, 0))
	}
	if r.fileBytes += len(data); errors.Is(err, errTooLarge) || r.fileBytes > maxFileBytes {
		r.fileBytes = maxFileBytes
		r.report(f.Node, diag.Errorf(code.TooLarge, "cannot unpack write_files to more than %d bytes in all", maxFileBytes).WithHint("put large files in the image's overlay"))
	} else if err != nil {
		r.invalid(f, "is not in the encoding that the item declares", "encode it again, or correct the encoding key")
	}
	return data
}

// mode reads permissions. To YAML a bare 644 is decimal, which is mode 01204, but
// tools that write JSON do mean 420 as 0644. A number that could be either is
// refused unless its decimal reading is a usual mode.
func (r *reader) mode(f field, mode *uint32) {
	text := strings.TrimSpace(r.text(f))
	if text == "" {
		return
	}
	value, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if f.Tag == "!!int" && text[0] != '0' {
		decimal, notDecimal := strconv.ParseUint(text, 10, 12)
		usual := []uint64{0o400, 0o500, 0o550, 0o555, 0o640, 0o644, 0o660, 0o664, 0o770, 0o777}
		if err == nil && !slices.Contains(usual, decimal) {
			r.report(f.Node, diag.Errorf(code.AmbiguousPermissions, "%s is a decimal number, which is not the mode that it looks like", f.path).
				WithHint("write it in quotes with a leading zero: '%04o'", value))
			return
		}
		value, err = decimal, notDecimal
	}
	if err != nil {
		r.invalid(f, "is not a file mode", "write it in octal and in quotes, such as '0644'")
		return
	}
	*mode = uint32(value)
}

func (r *reader) owner(f field, file *File) {
	r.checked(f, func(text string) (_ string, err error) {
		owner, group, _ := strings.Cut(text, ":")
		if file.Group = ""; owner != "" {
			file.Owner, err = checkName(strings.TrimSpace(owner))
		}
		if group != "" && err == nil {
			file.Group, err = checkName(strings.TrimSpace(group))
		}
		return text, err
	})
}

func (r *reader) source(f field, file *File) {
	r.fields(f, setters{
		"uri": r.setText(&file.SourceURL, checkURL),
		"headers": func(f field) {
			if !yamldoc.IsNull(f.Node) && f.Kind != yaml.MappingNode {
				r.wrongType(f, "a map")
			}
			file.SourceHeaders = map[string]string{}
			for name, value := range yamldoc.Pairs(f.Node) {
				file.SourceHeaders[name.Value] = r.checked(field{value, f.path}, checkLine)
			}
		},
	})
}
