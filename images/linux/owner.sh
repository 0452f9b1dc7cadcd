# Precedes the scripts that take something of a domain user's. Variables: netbios, users.

# unfit REASON ends the script with the defender's mistake.
unfit() {
	echo "unfit $*"
	exit 0
}

# find_owner UID sets owner to the domain user with that id, or ends the script.
find_owner() {
	local entry
	(($1 >= 100000)) || unfit "it belongs to the system, not to a domain user"
	# An isolated member cannot ask its controller, so home folders come first.
	entry=$(find /home -mindepth 1 -maxdepth 1 -type d -uid "$1" -printf %f -quit)
	[[ -n $entry ]] || entry=$(timeout 10 wbinfo --uid-info="$1") || unfit "the host cannot tell whose it is"
	entry=${entry%%:*}
	owner=${entry#"$netbios\\"}
	[[ " $users " == *" $owner "* ]] || unfit "it belongs to the system, not to a domain user"
}
