package vm

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
)

// Where an image keeps what its boot loader loads.
const (
	grubConfig = "boot/grub/grub.cfg"
	kernelFile = "boot/vmlinuz"
	initrdFile = "boot/initrd.img"
)

// addKernel stands in for the boot loader when there are kernel arguments to add.
func (c *command) addKernel(o Options) error {
	if len(o.KernelArgs) == 0 {
		return nil
	}
	if err := c.loadKernel(o.Image.Path, o.KernelArgs); err != nil {
		return fmt.Errorf("cannot add kernel arguments to %s, which must be an ISO from routerd-iso: %w", o.Image.Path, err)
	}
	return nil
}

func (c *command) loadKernel(image string, extra []string) error {
	f, _, err := openImage(image)
	if err != nil {
		return err
	}
	defer f.Close()
	files, err := media.Open(f)
	if err != nil {
		return err
	}
	config, err := fs.ReadFile(files, grubConfig)
	if err != nil {
		return err
	}
	args, err := kernelArgs(string(config))
	if err != nil {
		return err
	}
	for _, part := range [][2]string{{"-kernel", kernelFile}, {"-initrd", initrdFile}} {
		data, err := fs.ReadFile(files, part[1])
		if err != nil {
			return err
		}
		path, err := c.file(data)
		if err != nil {
			return err
		}
		c.add(part[0], path)
	}
	c.add("-append", commandLine(append(args, extra...)))
	return nil
}

// kernelArgs returns the arguments of the first menu entry.
func kernelArgs(config string) ([]string, error) {
	for line := range strings.Lines(config) {
		if words := grubWords(line); len(words) >= 2 && strings.HasPrefix(words[0], "linux") {
			return words[2:], nil
		}
	}
	return nil, errors.New(grubConfig + " has no linux line")
}

// grubWords splits a line at spaces, and undoes GRUB's quoting.
func grubWords(line string) []string {
	var (
		words   []string
		word    []rune
		quote   rune
		escaped bool
	)
	for _, r := range line + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote != 0 || !unicode.IsSpace(r):
			word = append(word, r)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	return words
}

// commandLine quotes an argument with a space in it, as GRUB does.
func commandLine(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; strings.Contains(arg, " ") && !strings.Contains(arg, `"`) {
			quoted[i] = `"` + arg + `"`
		}
	}
	return strings.Join(quoted, " ")
}
