#!/bin/sh
# Sets a guest up from Proxmox's cloud-init drive at every boot, in place of
# cloud-init, udev and networkd. Each program that it starts costs an emulated
# guest a tenth of a second, so it starts few.
set -eu
drive=/run/cidata

# The guest agent looks for its port by name.
mkdir -p $drive /dev/virtio-ports /var/lib/labctl
for port in /sys/class/virtio-ports/*; do
	if [ -e "$port/name" ] && read -r name <"$port/name"; then
		ln -sf "/dev/${port##*/}" "/dev/virtio-ports/$name"
	fi
done

grow_root() {
	for partition in /sys/class/block/*; do
		read -r device <"$partition/dev"
		[ "$device" != "$1" ] || break
	done
	read -r start <"$partition/start"
	read -r size <"$partition/size"
	read -r disk_size <"$partition/../size"
	[ $((disk_size - start - size)) -ge 2048 ] || return 0
	disk=/dev/$(basename "$(realpath "$partition/..")")
	echo ,+ | sfdisk --quiet --force --no-reread --no-tell-kernel -N 2 "$disk"
	partx --update "$disk"
	resize2fs "/dev/${partition##*/}"
}

# first_boot gives the guest its name, its administrator and a host key of its own.
first_boot() {
	user=root password='' keys='' section=''
	while read -r key value; do
		case $key in
		hostname:) echo "$value" >/etc/hostname && echo "$value" >/proc/sys/kernel/hostname ;;
		user:) user=$value ;;
		password:) password=$value ;;
		-) [ "$section" != ssh_authorized_keys: ] || keys="$keys$value
" ;;
		*) section=$key ;;
		esac
	done <$drive/user-data

	home=/root
	if [ "$user" != root ]; then
		home=/home/$user
		id "$user" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash "$user"
		echo "$user ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/administrator
		install -d -m 700 -o "$user" "$home/.ssh"
	fi
	[ -z "$password" ] || echo "$user:$password" | chpasswd --encrypted
	printf %s "$keys" >>"$home/.ssh/authorized_keys"
	rm -f /etc/ssh/ssh_host_ed25519_key
	ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
}

# The drive may be found a moment after the disk.
tries=0
until mount -t iso9660 -o ro LABEL=cidata $drive; do
	[ $((tries += 1)) -lt 30 ] || exit 1
	sleep 1
done
trap 'umount $drive' EXIT

awk -f /usr/lib/labctl/network.awk /sys/class/net/*/address $drive/network-config | ip -force -batch -

# Proxmox gives another id whenever the name, the keys or a NIC changes.
read -r instance <$drive/meta-data
known=''
[ ! -e /var/lib/labctl/instance ] || read -r known </var/lib/labctl/instance || true
if [ "$instance" != "$known" ]; then
	first_boot
	sync
	echo "$instance" >/var/lib/labctl/instance
fi
grow_root "$(mountpoint --fs-devno /)"
