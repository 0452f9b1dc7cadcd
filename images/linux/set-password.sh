# Resets a user's password on a controller. Variables: partition, user, and
# password as the base64 of a unicodePwd. samba-tool would take far longer.

# A ticket-granting ticket outlives a password, but not its account's expiry. This is 1970.
expired=116444736000000000
sam=/var/lib/samba/private/sam.ldb
# Reading the domain's partition by itself saves loading the schema.
look() { ldbsearch -H "$sam.d/$partition.ldb" "(sAMAccountName=$user)" objectGUID pwdLastSet "$@"; }

before=$(look)
guid=$(sed -n 's/^objectGUID: //p' <<<"$before")
[[ -n $guid ]] || fail "the domain has no user $user"
ldbmodify -H "$sam" <<END
dn: <GUID=$guid>
changetype: modify
replace: unicodePwd
unicodePwd:: $password
-
replace: accountExpires
accountExpires: $expired
END
after=$(look accountExpires)
[[ $after != *"$(grep ^pwdLastSet: <<<"$before")"* ]] || fail "the directory shows no new password"
[[ $after == *"accountExpires: $expired"* ]] || fail "the directory shows the account as valid"
