# Joins the domain. Variables: smb, krb5, netbios, first_dc, shares, PASSWD.
need net winbindd smbd

put /etc/krb5.conf "$krb5"
put /etc/samba/smb.conf "$smb"
make_shares "$shares"

if [[ ! -e /var/lib/samba/private/secrets.tdb ]] || ! net ads testjoin >/dev/null 2>&1; then
	systemctl stop winbind smbd
	rm -f /var/lib/samba/winbindd_cache.tdb /run/samba/gencache.tdb
	# The router answers for the range's hosts, and the management address must stay out of DNS.
	PASSWD=$PASSWD retry 60 net ads join --no-dns-updates --server="$first_dc" --user=Administrator
fi

start winbind smbd
# At a boot smbd waits for a controller, and systemd would give it up for good after 90 s.
mkdir -p /etc/systemd/system/smbd.service.d
put /etc/systemd/system/smbd.service.d/labctl-restart.conf $'[Service]\nRestart=on-failure\nRestartSec=5'
retry 120 wbinfo --ping-dc
retry 60 getent group "domain users"
# This starts the helpers that a logon needs, so that the baseline has them running.
retry 60 id "$netbios\\administrator"
