package mkfs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
)

// Ext4On has a node's mke2fs format a device, which unlike a new file does not read as zeros.
// It spells out every choice, so that no newer default outruns an older slot's kernel or the boot loader.
func Ext4On(ctx context.Context, device, label string) error {
	cmd := exec.CommandContext(ctx, "/sbin/mke2fs", "-q", "-F", "-b", "4096", "-I", "256", "-i", "16384", "-m", "0", "-L", label,
		"-O", "none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum",
		"-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=0", "--", device)
	cmd.Env = []string{"LC_ALL=C", "MKE2FS_CONFIG=" + os.DevNull}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make an ext4 disk: mke2fs: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
