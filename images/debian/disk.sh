#!/bin/sh
# Writes the chroot to /build/disk.raw as a disk that a BIOS boots. Runs in the
# chroot, and needs neither a mount nor a loop device.
set -eu
cd /build

boot_mib=32
disk_mib=4096
root_uuid=$(cat /proc/sys/kernel/random/uuid)
kernel=$(ls /lib/modules)
# There is no udev to load drivers, so these are all the devices that a guest has.
modules=virtio_pci,virtio_scsi,virtio_blk,sd_mod,ata_piix,sr_mod,isofs,virtio_net,virtio_console,virtio-rng,virtio_balloon

truncate -s ${disk_mib}M disk.raw
sfdisk --quiet --no-tell-kernel disk.raw <<END
start=1MiB, size=${boot_mib}MiB, type=e, bootable
start=$((boot_mib + 1))MiB, type=83
END
dd if=/usr/lib/syslinux/mbr/mbr.bin of=disk.raw bs=440 count=1 conv=notrunc status=none

# The checks that are turned off here cost seconds under emulation.
cat >syslinux.cfg <<END
DEFAULT linux
LABEL linux
  KERNEL vmlinuz
  INITRD initrd
  APPEND root=UUID=$root_uuid rw rootflags=noatime console=tty0 console=ttyS0 quiet net.ifnames=0 ipv6.disable=1 cryptomgr.notests no_timer_check
END
mktirfs -o initrd -m no -M no --include-modules=$modules "$kernel"
mformat -i disk.raw@@1M -T $((boot_mib * 2048)) -h 64 -s 32 -H 2048 ::
mcopy -i disk.raw@@1M "/boot/vmlinuz-$kernel" ::vmlinuz
mcopy -i disk.raw@@1M initrd syslinux.cfg ::
syslinux --install --offset $((1024 * 1024)) disk.raw

# Hard links give mke2fs a tree without the chroot's /proc, /sys and /dev.
mkdir root
for entry in /*; do
	case $entry in
	/build) ;;
	/dev | /proc | /run | /sys | /tmp) mkdir "root$entry" ;;
	*) cp -al "$entry" root/ ;;
	esac
done
chmod 1777 root/tmp
mke2fs -q -F -t ext4 -L root -U "$root_uuid" -d root \
	-E offset=$(((boot_mib + 1) * 1024 * 1024)),lazy_itable_init=0,root_owner=0:0 \
	disk.raw $((disk_mib - boot_mib - 1))M
