#!/bin/sh
# The conventional way to make a Debian live ISO: debootstrap, apt in a chroot,
# live-boot, an xz squashfs and grub-mkrescue.
#
#   conventional.sh build      everything, from nothing
#   conventional.sh save       keep the root filesystem as a tar file
#   conventional.sh rebuild    a new ISO from that tar file
#
# It works in the current directory and writes live.iso there. Run it as root in
# a mount namespace of its own, with SUITE, MIRROR, PACKAGES and OVERLAY set.
# PAYLOAD, if set, names routerd's release archive.
set -eu

install_packages() {
	debootstrap --variant=minbase "$SUITE" root "$MIRROR"
	printf '#!/bin/sh\nexit 101\n' >root/usr/sbin/policy-rc.d
	chmod +x root/usr/sbin/policy-rc.d
	mount -t proc proc root/proc
	mount -t sysfs sysfs root/sys
	chroot root apt-get update
	# shellcheck disable=SC2086 # PACKAGES is a list of words
	DEBIAN_FRONTEND=noninteractive chroot root \
		apt-get install -y --no-install-recommends $PACKAGES live-boot initramfs-tools
	chroot root apt-get clean
	umount root/sys root/proc
	rm -r root/usr/sbin/policy-rc.d root/var/lib/apt/lists/*
}

make_iso() {
	cp -R "$OVERLAY/." root/
	if [ -n "${PAYLOAD:-}" ]; then
		tar -C root/usr/local/sbin --strip-components=2 -xf "$PAYLOAD" ./bin
	fi
	mkdir -p iso/live iso/boot/grub
	cp root/boot/vmlinuz-* iso/live/vmlinuz
	cp root/boot/initrd.img-* iso/live/initrd.img
	mksquashfs root iso/live/filesystem.squashfs -comp xz -noappend -no-progress
	cat >iso/boot/grub/grub.cfg <<-END
		set timeout=0
		menuentry live {
		  linux /live/vmlinuz boot=live quiet console=tty0 console=ttyS0,115200
		  initrd /live/initrd.img
		}
	END
	grub-mkrescue -o live.iso iso
}

case "${1:-}" in
build)
	install_packages
	make_iso
	;;
save) tar -C root --numeric-owner --xattrs --xattrs-include='*' -cf rootfs.tar . ;;
rebuild)
	mkdir root
	tar -C root --numeric-owner --xattrs --xattrs-include='*' -xpf rootfs.tar
	make_iso
	;;
*) echo "usage: $0 build|save|rebuild" >&2 && exit 2 ;;
esac
