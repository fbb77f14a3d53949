#!/bin/sh
# The engine installs the Essential set and apt. That apt then installs the rest,
# so the order of installation does not depend on the host's version of it.
set -eu
root=/tmp/root
export DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true

engine_mmdebstrap() {
	# Older suites expect to find /usr merged already.
	for dir in bin sbin lib lib64; do
		[ "$dir" != lib64 ] || [ "$ARCH" = amd64 ] || continue
		mkdir -p "$root/usr/$dir"
		ln -s "usr/$dir" "$root/$dir"
	done
	mmdebstrap --verbose --mode=root --variant=apt --format=directory --architectures="$ARCH" \
		--skip=check/empty --skip=check/qemu --skip=check/signed-by --skip=cleanup/apt \
		--aptopt='APT::Sandbox::User "root"' \
		"$SUITE" "$root" "deb [trusted=yes] copy:///tmp/build $SUITE main"
}

engine_debootstrap() {
	debootstrap --no-check-gpg --variant=minbase --arch="$ARCH" \
		"$SUITE" "$root" file:///tmp/build /tmp/build/debootstrap.sh ||
		{ tail -n 12 "$root/debootstrap/debootstrap.log" && false; }
}

mount_root() {
	for dir in dev proc sys; do
		while mountpoint -q "$root/$dir"; do umount -l "$root/$dir"; done
	done
	mount -t proc proc "$root/proc" || mount --rbind /proc "$root/proc"
	mount -t tmpfs -o mode=755 tmpfs "$root/dev"
	for node in null zero full random urandom; do
		: >"$root/dev/$node"
		mount --bind "/dev/$node" "$root/dev/$node"
	done
	ln -s /proc/self/fd "$root/dev/fd"
	ln -s fd/0 "$root/dev/stdin"
	ln -s fd/1 "$root/dev/stdout"
	ln -s fd/2 "$root/dev/stderr"
	mount -t tmpfs -o mode=755 tmpfs "$root/run"
	mkdir "$root/run/build" "$root/run/lock"
	mount --bind /tmp/build "$root/run/build"
}

"engine_$ENGINE" 4>&-
mount_root
read -r _ </tmp/kernel-ready
# Maintainer scripts can open /dev/stderr only if the pipe belongs to this namespace.
{ PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$root" sh /run/build/chroot.sh 2>&1 && : >/tmp/installed; } 4>&- | cat
[ -e /tmp/installed ]
umount -l "$root/run" "$root/dev" "$root/proc"
find "$root/dev" "$root/run" "$root/tmp" "$root/var/tmp" -mindepth 1 -delete

tar --create --file=- --directory="$root" --sort=name --numeric-owner --one-file-system \
	--format=pax --xattrs --xattrs-include=security.capability --blocking-factor=256 . >&4
