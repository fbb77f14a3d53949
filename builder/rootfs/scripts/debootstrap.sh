#!/bin/sh
# debootstrap's description of a suite. An older debootstrap has none for a newer
# suite, and the general one serves them all.

# shellcheck disable=SC1091
. "$DEBOOTSTRAP_DIR/scripts/sid"

# The lock has already chosen the packages, so priorities must not add any.
# shellcheck disable=SC2034
work_out_debs() {
	required=$(cat /tmp/build/essential.list)
	base=apt
	EXCLUDE_DEPENDENCY=usrmerge
}
