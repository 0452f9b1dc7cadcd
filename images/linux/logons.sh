# Lets a member take logons of domain users once winbind runs.

sed -i -E '/^(passwd|group):/{/winbind/!s/$/ winbind/}' /etc/nsswitch.conf
# Every command of labctl's looks up root's groups, and winbind stalls on an isolated
# host. An account that has a local group is not looked up there.
usermod --append --groups adm root
grep -q ^initgroups: /etc/nsswitch.conf || echo 'initgroups: files [SUCCESS=return] winbind' >>/etc/nsswitch.conf
if ! grep -q pam_winbind /etc/pam.d/common-auth || ! grep -q pam_mkhomedir /etc/pam.d/common-session; then
	if [[ -e /usr/lib/labctl/member-pam.tar ]]; then
		tar --extract --file /usr/lib/labctl/member-pam.tar --directory /
	else
		DEBIAN_FRONTEND=noninteractive pam-auth-update --enable winbind mkhomedir
	fi
fi
# labctl's own image has this file.
if [[ ! -e /etc/ssh/sshd_config.d/00-labctl.conf ]]; then
	put /etc/ssh/sshd_config.d/00-labctl.conf "PasswordAuthentication yes"
	systemctl try-reload-or-restart ssh
fi
