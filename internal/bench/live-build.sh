#!/bin/sh
# The same image by Debian's live-build, told to leave out all that the other
# two builds leave out: recommended packages, firmware and apt's indexes.
#
# It works in the current directory and writes live.iso there. Run it as root in
# a mount namespace of its own, with SUITE, MIRROR, PACKAGES and OVERLAY set.
set -eu

lb config --distribution "$SUITE" --architectures amd64 --binary-images iso-hybrid \
	--mirror-bootstrap "$MIRROR" --mirror-binary "$MIRROR" --security false --updates false \
	--debootstrap-options --variant=minbase --apt-recommends false --apt-indices false \
	--apt-source-archives false --firmware-binary false --firmware-chroot false \
	--bootappend-live 'boot=live quiet console=tty0 console=ttyS0,115200'

# shellcheck disable=SC2086 # PACKAGES is a list of words
printf '%s\n' $PACKAGES >config/package-lists/router.list.chroot
cp -R "$OVERLAY/." config/includes.chroot_after_packages/

# By default the menu waits for a key for ever. ISOLINUX counts in tenths of a second.
mkdir -p config/bootloaders/isolinux
printf 'include menu.cfg\ndefault vesamenu.c32\nprompt 0\ntimeout 1\n' >config/bootloaders/isolinux/isolinux.cfg

lb build
mv live-image-amd64.hybrid.iso live.iso
