#!/bin/sh
# Turns the freshly installed packages into a template. Runs in the chroot.
set -eu

# Guests may be emulated, so nothing runs unless a role asks for it.
systemctl disable smbd nmbd winbind samba-ad-dc nftables auditd
systemctl mask \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
	e2scrub_all.timer e2scrub_reap.service fstrim.timer systemd-tmpfiles-clean.timer \
	getty-static.service ldconfig.service \
	dev-hugepages.mount dev-mqueue.mount sys-fs-fuse-connections.mount \
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
	proc-sys-fs-binfmt_misc.automount systemd-binfmt.service modprobe@.service \
	systemd-journal-catalog-update.service systemd-journald-audit.socket systemd-journal-flush.service \
	systemd-pstore.service systemd-firstboot.service systemd-sysusers.service \
	systemd-remount-fs.service systemd-update-utmp.service systemd-update-utmp-runlevel.service \
	kmod-static-nodes.service systemd-tmpfiles-setup-dev.service \
	systemd-ask-password-console.path systemd-ask-password-wall.path
systemctl set-default multi-user.target
rm -rf /var/log/journal /etc/update-motd.d/* /etc/motd /usr/share/man/* /usr/share/locale/*

# Generators run at boot and at every reload. Those for fstab and init scripts stay.
mkdir -p /etc/systemd/system-generators
for generator in /lib/systemd/system-generators/*; do
	case $generator in
	*fstab* | *sysv* | *rc-local*) ;;
	*) ln -s /dev/null "/etc/systemd/system-generators/${generator##*/}" ;;
	esac
done
# These have units, so their init scripts would only be read and passed over.
for script in /etc/init.d/*; do
	update-rc.d -f "${script##*/}" remove
	rm "$script"
done

install -D -t /usr/lib/labctl /build/boot.sh /build/network.awk
install -d -m 700 /root/.ssh
cat >/etc/systemd/system/labctl-boot.service <<'END'
[Unit]
Description=Settings from the cloud-init drive
Wants=network.target
Before=network.target network-online.target ssh.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/lib/labctl/boot.sh
StandardError=journal+console

[Install]
WantedBy=multi-user.target
END

# Debian's unit waits for udev. An answer from the agent means that sshd runs with its final host key.
cat >/etc/systemd/system/qemu-guest-agent.service <<'END'
[Unit]
Description=QEMU guest agent
After=labctl-boot.service ssh.service

[Service]
ExecStart=/usr/sbin/qemu-ga
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
END

# Debian runs checks and AppArmor's helper before these start, which takes longer than starting.
for service in ssh smbd winbind samba-ad-dc; do
	mkdir -p /etc/systemd/system/$service.service.d
	printf '[Service]\nExecCondition=\nExecStartPre=\n' >/etc/systemd/system/$service.service.d/labctl.conf
done
systemctl enable labctl-boot qemu-guest-agent
systemctl add-wants getty.target console-getty.service

# The guest agent runs "shutdown +0" and Ansible "shutdown 0". systemd can take minutes only through logind.
dpkg-divert --local --rename --add /sbin/shutdown
cat >/sbin/shutdown <<'END'
#!/bin/sh
action=poweroff minutes=
for word; do
	case ${word#+} in
	-r | --reboot) action=reboot ;;
	-c | -k) exec /sbin/shutdown.distrib "$@" ;;
	'' | *[!0-9]*) ;;
	*) minutes=${minutes:-${word#+}} ;;
	esac
done
case $minutes in
'') exec /sbin/shutdown.distrib "$@" ;;
0) exec systemctl $action ;;
*) exec setsid --fork sh -c "sleep ${minutes}m && systemctl $action" </dev/null >/dev/null 2>&1 ;;
esac
END
chmod 755 /sbin/shutdown

cat >/etc/ssh/sshd_config.d/50-image.conf <<'END'
HostKey /etc/ssh/ssh_host_ed25519_key
KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256
END
sed -i '/pam_motd\|pam_mail/d' /etc/pam.d/sshd
echo 'PasswordAuthentication yes' >/etc/ssh/sshd_config.d/00-labctl.conf

# Only domain members use winbind. Their role unpacks these settings, as pam-auth-update is slow.
export DEBIAN_FRONTEND=noninteractive
pam-auth-update --enable winbind mkhomedir
(cd / && tar --create --file /usr/lib/labctl/member-pam.tar etc/pam.d/common-* var/lib/pam)
pam-auth-update --disable winbind mkhomedir
sed -i 's/ winbind//' /etc/nsswitch.conf

: >/etc/fstab
echo 'LANG=C.UTF-8' >/etc/default/locale
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts

# No identity, and nothing of the machine that built the image.
echo localhost >/etc/hostname
: >/etc/machine-id
: >/etc/resolv.conf
: >/etc/apt/sources.list
rm -f /etc/ssh/ssh_host_* /etc/samba/smb.conf /var/lib/systemd/random-seed \
	/etc/apt/apt.conf.d/99mmdebstrap /etc/apt/apt.conf.d/00mmdebstrap /etc/apt/sources.list.d/* \
	/etc/apt/preferences.d/labctl /usr/sbin/policy-rc.d
find /var/lib/samba /var/cache/samba /var/cache/apt /var/lib/apt/lists /var/log -type f -delete
if [ -e /sbin/start-stop-daemon.REAL ]; then
	mv /sbin/start-stop-daemon.REAL /sbin/start-stop-daemon
fi
