#!/bin/sh
# Runs inside the new root: installs the remaining packages, makes the boot
# loaders, and takes out whatever would be the same on two nodes or would differ
# between two builds.
set -eu
build=/run/build

prepare() {
	# The engines copy these from the host.
	rm -f /etc/resolv.conf /etc/hostname
	echo routerd-live >/etc/hostname
	: >/etc/resolv.conf
	rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/99mmdebstrap /var/lib/apt/lists/*

	printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
	chmod 755 /usr/sbin/policy-rc.d
	# openssh-server makes no host key that seems to exist.
	mkdir -p /etc/ssh
	for type in rsa ecdsa ed25519; do : >"/etc/ssh/ssh_host_${type}_key"; done

	# Maintainer scripts find these stand-ins first. Each notes that it was called.
	mkdir /run/shims
	for program in depmod update-ca-certificates update-initramfs mandb $SKIP_PROGRAMS; do
		printf '#!/bin/sh\n: >/run/called-%s\n' "$program" >"/run/shims/$program"
		chmod 755 "/run/shims/$program"
	done
	export APT_CONFIG="$build/apt.conf"
	apt-get -qq update
}

install_packages() {
	xargs --no-run-if-empty apt-get -qq install <"$build/$1.list"
}

# make_boot_loaders uses the locked GRUB, which the host may be too old to run.
make_boot_loaders() {
	for package in "$build"/boot/*.deb; do dpkg-deb --extract "$package" /run/boot; done
	grub=/run/boot/usr/lib/grub
	mkdir "$BOOT_OUT"
	cp "$grub"/*-efi-signed/gcd* /run/boot/usr/lib/shim/shim*.signed* "$BOOT_OUT"
	[ -d "$grub/i386-pc" ] || return 0
	libraries=$(find /run/boot -name 'libdevmapper.so*' -printf '%h:')/usr/lib
	grub_image() {
		LD_LIBRARY_PATH=$libraries /run/boot/usr/bin/grub-mkimage --directory="$grub/i386-pc" "$@" \
			biosdisk iso9660 part_gpt part_msdos normal configfile search linux linux16 serial terminal test echo minicmd ls reboot
	}
	grub_image --format=i386-pc-eltorito --prefix=/boot/grub --output="$BOOT_OUT/eltorito.img" iorw
	# An installed disk has its menu on the EFI partition.
	grub_image --format=i386-pc --prefix='(,gpt2)/boot/grub' --output=/run/boot/core.img fat ext2 loadenv regexp sleep
	cat "$grub/i386-pc/boot.img" /run/boot/core.img >"$BOOT_OUT/disk.img"
	cp "$grub/i386-pc/boot_hybrid.img" "$BOOT_OUT"
}

has_unit() { [ -e "/lib/systemd/system/$1" ]; }

choose_services() {
	# routerd starts the routing daemons itself, so they stay unmasked. ssh.socket
	# would open port 22 before the node has its keys.
	for unit in ssh.socket radvd.service keepalived.service strongswan.service nftables.service; do
		if has_unit "$unit"; then disable="${disable-} $unit"; fi
	done
	for unit in ssh.service systemd-networkd.service systemd-resolved.service; do
		if has_unit "$unit"; then enable="${enable-} $unit"; fi
	done
	rm -f /etc/systemd/system/ssh.service.requires/ssh.socket /etc/systemd/system/ssh.service.d/00-socket.conf
	# shellcheck disable=SC2086
	{
		[ -z "${disable-}" ] || systemctl --quiet disable $disable
		[ -z "${enable-}" ] || systemctl --quiet enable $enable
	}
	if has_unit systemd-resolved.service; then
		ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
	fi
	# Work that every boot would otherwise repeat.
	ldconfig
	systemd-sysusers
	journalctl --update-catalog
}

clean() {
	rm -rf /usr/sbin/policy-rc.d /etc/ssh/ssh_host_* /etc/.resolv.conf.systemd-resolved.bak /etc/.pwd.lock \
		/etc/passwd- /etc/group- /etc/shadow- /etc/gshadow- /etc/subuid- /etc/subgid- \
		/vmlinuz /vmlinuz.old /initrd.img /initrd.img.old /boot/vmlinuz /boot/vmlinuz.old /boot/initrd.img* \
		/var/lib/dbus/machine-id /var/lib/systemd/random-seed /var/log/journal \
		/var/lib/dpkg/*-old /var/lib/dpkg/available /var/cache/debconf/*-old /var/cache/ldconfig/aux-cache \
		/var/lib/apt/lists/* /var/lib/apt/extended_states /var/cache/apt/*
	mkdir -p /var/lib/apt/lists/partial /var/cache/apt/archives/partial
	find /var/log -type f ! -name wtmp ! -name btmp ! -name lastlog -delete
	find /var/log -type f -exec truncate --size=0 {} +
	# Empty, not missing: a missing machine id makes systemd apply presets and prompt.
	: >/etc/machine-id
	chmod 444 /etc/machine-id
	# Some suites' tools date a new account by the clock. Day 0 would mean "expired".
	day=$((SOURCE_DATE_EPOCH < 86400 ? 1 : SOURCE_DATE_EPOCH / 86400))
	[ ! -e /etc/shadow ] || sed -i -E "s/^([^:]*:[^:]*):[0-9]+:/\\1:$day:/" /etc/shadow
}

prepare
if [ -n "$KERNEL" ]; then
	make_boot_loaders &
	loaders=$!
	install_packages kernel
	# depmod reads every module, and can do so while dpkg has the other core.
	rm -f /run/called-depmod
	depmod "$KERNEL" &
	modules=$!
	install_packages all
	wait "$loaders"
	wait "$modules"
	[ ! -e /run/called-depmod ] || depmod "$KERNEL"
	[ "$HARDWARE" != virtual ] || sh "$build/virtual.sh"
else
	install_packages all
fi
# The packages would have run this twice, at a second each time.
{ ! command -v update-ca-certificates >/dev/null || update-ca-certificates; } &
certificates=$!
if command -v systemctl >/dev/null; then choose_services; fi
wait "$certificates"
clean
