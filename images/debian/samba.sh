#!/bin/sh
# Writes /build/samba.tar, a root folder with just enough to provision a forest
# on the controller. Runs in the chroot.
set -eu
cd /
mkdir -p build/empty/dev build/empty/tmp build/empty/run/samba build/empty/etc/samba \
	build/empty/var/lib/samba/private build/empty/var/cache/samba build/empty/var/log/samba
touch build/empty/dev/null build/empty/dev/urandom
tar --create --file build/samba.tar --exclude=perl-base --exclude=systemd \
	lib lib64 usr/lib64 usr/bin/samba-tool usr/bin/python3 usr/bin/python3.* usr/lib/python3* usr/lib/x86_64-linux-gnu usr/share/samba \
	etc/passwd etc/group etc/hosts etc/ld.so.cache \
	--directory build/empty dev tmp run etc var
