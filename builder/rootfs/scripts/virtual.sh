#!/bin/sh
# Runs inside the new root, after depmod: removes the modules that no virtual machine
# needs, and glibc's converters for legacy character sets, from dpkg's lists too.
set -eu
cd "/lib/modules/$KERNEL"
list=/run/build/virtual-modules.txt
as_patterns() { sed 's/.*/^kernel\/(&)\\.ko[^\/:]*:/'; }
grep '^[^#!]' "$list" | as_patterns >/run/wanted
sed -n 's/^!//p' "$list" | as_patterns >/run/unwanted

# A line of modules.dep has a module, and all that it needs.
grep -Ef /run/wanted modules.dep | grep -vEf /run/unwanted | tr -d : | tr ' ' '\n' >/run/kept
cut -d : -f 1 modules.dep | grep '^kernel/' | grep -vxFf /run/kept >/run/dropped
xargs rm </run/dropped
find /usr/lib/*/gconv -name '*.so' ! -name 'UTF-*' -printf 'gconv/%f\n' -delete >>/run/dropped
for record in /var/lib/dpkg/info/linux-*.list /var/lib/dpkg/info/linux-*.md5sums /var/lib/dpkg/info/libc6:*.list /var/lib/dpkg/info/libc6:*.md5sums; do
	grep -vFf /run/dropped "$record" >/run/record || true
	cat /run/record >"$record"
done
depmod "$KERNEL"
