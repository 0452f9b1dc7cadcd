# Ends a domain user's process and prints its owner. It follows owner.sh. Variable: pid.

# look reads the process's state and user ids, and fails if it has ended.
look() {
	local key value
	state=Z
	while read -r key value; do
		case $key in
		State:) state=$value ;;
		Uid:) read -r real effective saved _ <<<"$value" ;;
		esac
	done 2>/dev/null <"/proc/$pid/status" || return 1
	[[ $state != [ZX]* ]]
}
gone() { ! look; }

look || unfit "there is no such process"
# sudo and smbd work for a user, but with the system's rights.
[[ $real == "$effective" && $real == "$saved" ]] || unfit "it belongs to the system, not to a domain user"
find_owner "$real"
# Sent as the owner, the signal cannot reach another's process that has got the id meanwhile.
setpriv --reuid="$real" kill -KILL "$pid" || look || unfit "there is no such process"
retry 20 gone
echo "owner $owner"
