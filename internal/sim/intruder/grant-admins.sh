# Lets a user change the members of Domain Admins on a Samba controller.
# Arguments: the domain's distinguished name in capitals, and the user.
{
	set -euo pipefail
	sam=/var/lib/samba/private/sam.ldb
	group="CN=Domain Admins,CN=Users,$1"
	member=bf9679c0-0de6-11d0-a285-00aa003049e2

	# attribute NAME prints a value of the LDIF on standard input, whose long lines are folded.
	attribute() { sed -z 's/\n //g' | sed -n "s/^$1: //p"; }

	# Reading the domain's partition by itself saves loading the schema.
	sid=$(ldbsearch -H "$sam.d/$1.ldb" "(sAMAccountName=$2)" objectSid | attribute objectSid)
	rights=$(ldbsearch -H "$sam.d/$1.ldb" --scope=base --basedn="$group" nTSecurityDescriptor | attribute nTSecurityDescriptor)
	[[ -n $sid && $rights == *D:*\(* ]] || { echo "the domain has no user $2, or no Domain Admins" >&2 && exit 1; }
	entry="(OA;;RPWP;$member;;$sid)"
	[[ $rights != *"$entry"* ]] || exit 0
	ldbmodify -H "$sam" <<END
dn: $group
changetype: modify
replace: nTSecurityDescriptor
nTSecurityDescriptor: ${rights%%\(*}$entry(${rights#*\(}
END
} </dev/null
