# Makes the host a domain controller. Variables: smb, krb5, realm, netbios,
# address, shares and forest. The first controller has archive, which may name a
# forest that is ready-made, and a further one has first_dc and PASSWD.
need samba samba-tool openssl

put /etc/krb5.conf "$krb5"
if [[ -n $first_dc ]]; then
	retry 120 net ads lookup --server="$first_dc" --configfile=/dev/null
	forest+=$(net ads lookup --server="$first_dc" --configfile=/dev/null | grep GUID)
fi

# The stamp is written last, so a run that was cut off starts again from nothing.
if [[ $(cat /var/lib/labctl/forest 2>/dev/null) != "$forest" ]]; then
	SYSTEMCTL_SKIP_SYSV=1 systemctl --quiet --no-reload disable --now samba-ad-dc smbd nmbd winbind
	rm -rf /etc/samba/smb.conf /var/lib/labctl/forest /var/lib/samba/* /var/cache/samba/*
	mkdir -p /var/lib/samba/private
	options=(--dns-backend=SAMBA_INTERNAL --option="interfaces=lo $address" --option="bind interfaces only=yes" --quiet)
	if [[ -n ${archive-} ]]; then
		tar --extract --gzip --numeric-owner --acls --xattrs --xattrs-include=security.NTACL --file "$archive" --directory /var/lib/samba
		rm "$archive"
		put /etc/samba/smb.conf "$smb"
		(($(stat --format=%g /var/lib/samba/sysvol) > 0)) || samba-tool ntacl sysvolreset
	elif [[ -z $first_dc ]]; then
		# This gives the administrator a random password, which the next step replaces.
		samba-tool domain provision --server-role=dc --realm="$realm" --domain="$netbios" --host-ip="$address" "${options[@]}"
	else
		PASSWD=$PASSWD samba-tool domain join "$realm" DC --server="$first_dc" --username="$netbios\\Administrator" "${options[@]}"
	fi

	# Samba would make itself a 4096-bit RSA key, which takes an emulated guest a minute.
	tls=/var/lib/samba/private/tls
	mkdir -p "$tls"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7300 \
		-subj "/CN=$(hostname)" -addext "subjectAltName=DNS:$(hostname --fqdn)" -keyout "$tls/key.pem" -out "$tls/cert.pem"
	cp "$tls/cert.pem" "$tls/ca.pem"
	put /var/lib/labctl/forest "$forest"
fi
# Without these public parameters, LDAP searches for a prime at every start.
dh=/var/lib/samba/private/tls/dh.pem
[[ -s $dh ]] || openssl genpkey -genparam -algorithm DH -pkeyopt group:ffdhe2048 -out $dh

put /etc/samba/smb.conf "$smb"
make_shares "$shares"
start samba-ad-dc
# Asking winbind before it listens would only slow its start.
retry 180 test -S /run/samba/winbindd/pipe
retry 180 wbinfo --ping-dc
retry 180 bash -c ": </dev/tcp/$address/389"
