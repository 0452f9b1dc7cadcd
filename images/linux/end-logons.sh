# Ends a domain user's processes and SMB sessions, and destroys their Kerberos
# tickets. Variables: netbios, user.

# An isolated member cannot ask its controller, so the owner of the home folder
# comes first. Whoever has none and is unknown to winbind has no logon here.
if [[ -d /home/$user ]] && (($(stat --format=%u "/home/$user") >= 100000)); then
	entry=::$(stat --format=%u "/home/$user")
else
	entry=$(timeout 5 wbinfo --user-info="$netbios\\$user") || exit 0
fi
IFS=: read -r _ _ uid _ <<<"$entry"

ended() {
	local pids
	find /tmp -maxdepth 1 -name 'krb5cc_*' -uid "$uid" -delete || return
	pids=$(smbstatus --processes --numeric | awk -v uid="$uid" '$2 == uid { print $1 }') || return
	pids+=" $(pgrep --uid "$uid" --runstates D,R,S,T,t || true)"
	[[ $pids == *[0-9]* ]] || return 0
	# shellcheck disable=SC2086 # One word a process.
	kill -KILL $pids
	echo "processes of $user are left: $pids"
	return 1
}
# A logon that was under way adds processes, and one look can take a slow guest 10 s.
for _ in 1 2 3; do
	! ended >/dev/null 2>&1 || exit 0
done
retry 10 ended
