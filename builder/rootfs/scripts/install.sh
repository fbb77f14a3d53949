#!/bin/sh
# Installs the local repository in the working directory, and writes the root
# filesystem to standard output as a tar. It runs as root in its own mount, PID,
# UTS and network namespaces, so its mounts and children end when it does.
#
# Standard input is a pipe from routerd-iso. A line on it says that the kernel's
# packages are in the repository; its end says that routerd-iso has gone.
set -eu
umask 022

# The working directory may lie below folders that this user cannot enter.
mount --make-rprivate /
mount -t proc proc /proc || true
mount -t tmpfs -o mode=1777 tmpfs /tmp
mkdir /tmp/build /tmp/root
mount --no-canonicalize --bind . /tmp/build
cd /tmp
# In RAM, dpkg's syncs are free, and directory order does not depend on the host.
mount -t tmpfs -o mode=755,size=100% tmpfs /tmp/root
printf routerd-live >/proc/sys/kernel/hostname || hostname routerd-live
sh -ec "$EMULATE"

mkfifo /tmp/kernel-ready
exec 3<&0 4>&1 </dev/null >&2
trap 'exit 1' TERM
{
	if read -r _ <&3; then
		echo >/tmp/kernel-ready &
		read -r _ <&3 || true
	fi
	kill -TERM $$
} 4>&- &
sh /tmp/build/stages.sh 3<&- &
wait $!
