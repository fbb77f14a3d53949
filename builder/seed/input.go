package seed

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// ParseKeys reads a key file. One with no key is an error, since the node would
// come up with no way in.
func ParseKeys(name string, data []byte) ([]string, diag.List) {
	keys, problems := userdata.ParseAuthorizedKeys(name, data)
	if len(keys) == 0 && !problems.HasErrors() {
		problem := diag.Errorf(code.InvalidSSHKey, "the file holds no key").WithHint("name a .pub or authorized_keys file")
		problem.File = name
		problems = append(problems, problem)
	}
	return keys, problems
}

// ParseDocument checks the operator's user-data.
func ParseDocument(name string, data []byte, allowSecrets bool) (*userdata.Document, diag.List) {
	document, problems := userdata.Parse(name, data, userdata.Options{AllowSecrets: allowSecrets})
	if document.SHA256 == "" {
		problems = append(problems, emptyFile(name, UserDataFile))
	}
	return document, problems
}

func emptyFile(name, what string) diag.Problem {
	problem := diag.Warningf(code.FileEmpty, "the file is empty, so a node gets no %s", what).WithHint("check the step that wrote it")
	problem.File = name
	return problem
}

// ParseNetwork checks a network-config, and returns it as cloud-init can read it:
// UTF-8 with no byte order mark.
func ParseNetwork(name string, data []byte) ([]byte, diag.List) {
	text, problems := yamldoc.Text(name, data, yamldoc.Options{})
	if problems.HasErrors() {
		return nil, problems
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, diag.List{emptyFile(name, NetworkFile)}
	}
	_, problems = netconfig.Parse(name, text)
	return text, problems
}

// Unreadable is the problem of a file that a flag or key names. It shows the path
// only if that looks like one: it may be the content that was meant to be in the file.
func Unreadable(setting, path string, err error) diag.Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if strings.ContainsAny(path, "\n\r") || strings.Contains(path, " AAAA") || len(path) > 250 {
		return diag.Errorf(code.FileUnreadable, "%s is not the path of a file", setting).WithHint("put the content in a file, and name that")
	}
	return diag.Errorf(code.FileUnreadable, "cannot read %s %q: %v", setting, path, err)
}
