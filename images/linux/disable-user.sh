# Disables a user on a controller. Variables: partition and user.
sam=/var/lib/samba/private/sam.ldb
look() { ldbsearch -H "$sam.d/$partition.ldb" "(sAMAccountName=$user)" "$1" | sed -n "s/^$1: //p"; }
disabled=2

guid=$(look objectGUID)
[[ -n $guid ]] || fail "the domain has no user $user"
ldbmodify -H "$sam" <<END
dn: <GUID=$guid>
changetype: modify
replace: userAccountControl
userAccountControl: $(($(look userAccountControl) | disabled))
END
(($(look userAccountControl) & disabled)) || fail "the directory shows the account as enabled"
