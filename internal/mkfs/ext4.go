package mkfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// MinExt4Size is the smallest ext4 with room for a journal and some files.
const MinExt4Size = 16 << 20

// Ext4Options describes an ext4 filesystem.
type Ext4Options struct {
	Label string
	// Size is in bytes. Zero means as much as Files need.
	Size int64
	// ID decides the UUID. Disks that one machine may see together should differ in it.
	ID string
	// Files belong to root, and only root can read them.
	Files Files
}

// Ext4 replaces the content of the file at path, which may not exist yet,
// with an ext4 filesystem. The file is sparse.
//
// It runs mke2fs, since a state disk has to last for years of power cuts, and
// go-diskfs's filesystems neither repeat nor satisfy e2fsck at every size.
func Ext4(ctx context.Context, path string, opts Ext4Options) error {
	dirs, err := opts.Files.tree()
	if err != nil {
		return err
	}
	inodes, needed := 0, int64(MinExt4Size)
	for _, dir := range dirs {
		for _, child := range dir.children {
			inodes, needed = inodes+1, needed+int64(len(child.data))*5/4+16<<10
		}
	}
	if opts.Size == 0 {
		opts.Size = (needed>>20 + 1) << 20
	}
	if opts.Size < MinExt4Size {
		return fmt.Errorf("cannot make an ext4 disk of %d bytes: the least is %dM", opts.Size, MinExt4Size>>20)
	}
	stage, err := os.MkdirTemp("", "routerd-iso-ext4-")
	if err != nil {
		return fmt.Errorf("cannot make an ext4 disk: %w", err)
	}
	defer os.RemoveAll(stage)
	if err := prepareExt4(path, stage, opts); err != nil {
		return fmt.Errorf("cannot make an ext4 disk: %w", err)
	}
	if inodes == 0 {
		return Ext4On(ctx, path, opts.Label, opts.ID, "")
	}
	if err := Ext4On(ctx, path, opts.Label, opts.ID, stage); err != nil {
		return err
	}
	return e2fsprogs(ctx, resetInodes(inodes), "debugfs", "-w", "-f", "-", "--", path)
}

func prepareExt4(path, stage string, opts Ext4Options) error {
	for name, data := range opts.Files {
		name = filepath.Join(stage, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return err
		}
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.Truncate(path, opts.Size)
}

// Ext4On fills a device, or a file that has its size, with an ext4 filesystem that
// holds the content of the folder from, unless that is "".
//
// It spells out every choice, so that neither the host's mke2fs.conf nor a newer
// default changes the bytes or outruns a node's kernel or boot loader.
func Ext4On(ctx context.Context, path, label, id, from string) error {
	sum := sha256.Sum256([]byte(label + "\x00" + id))
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	// Unlike a new file, a device may hold an earlier journal, which must not be replayed.
	lazy := "1"
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		lazy = "0"
	}
	args := []string{
		"-q", "-F", "-b", "4096", "-I", "256", "-i", "16384", "-m", "0", "-L", label, "-U", uuid,
		"-O", "none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum",
		"-E", "hash_seed=" + uuid + ",root_owner=0:0,nodiscard,lazy_itable_init=1,lazy_journal_init=" + lazy + ",no_copy_xattrs",
	}
	if from != "" {
		args = append(args, "-d", from)
	}
	return e2fsprogs(ctx, "", "mke2fs", append(args, "--", path)...)
}

// resetInodes is the debugfs script that drops the owners and times that mke2fs
// copied from the staged files. Their inodes follow lost+found's.
func resetInodes(count int) string {
	const firstInode = 12
	var script strings.Builder
	for inode := firstInode; inode < firstInode+count; inode++ {
		fmt.Fprintf(&script, "sif <%[1]d> uid 0\nsif <%[1]d> gid 0\n", inode)
		for _, field := range []string{"atime", "ctime", "mtime"} {
			fmt.Fprintf(&script, "sif <%d> %s @%d\n", inode, field, stamp.Unix())
		}
	}
	return script.String()
}

func e2fsprogs(ctx context.Context, input, program string, args ...string) error {
	for _, candidate := range []string{program, "/usr/sbin/" + program, "/sbin/" + program} {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = []string{"LC_ALL=C", "MKE2FS_CONFIG=" + os.DevNull, "E2FSPROGS_FAKE_TIME=" + strconv.FormatInt(stamp.Unix(), 10)}
		cmd.Stdin = strings.NewReader(input)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot make an ext4 disk: %s: %w: %s", program, err, bytes.TrimSpace(output))
		}
		return nil
	}
	return fmt.Errorf("cannot make an ext4 disk: %s is missing; run 'sudo apt-get install e2fsprogs'", program)
}
