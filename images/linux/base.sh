# Names the host. Variables: name, hosts, resolver, services.

# Other templates than labctl's Debian may still be in their first boot.
if command -v cloud-init >/dev/null && [[ $(systemctl is-enabled cloud-final.service 2>&1) == enabled ]]; then
	cloud-init status --wait >/dev/null || true
fi

hostname "$name"
put /etc/hostname "$name"
put /etc/hosts "$hosts"
put /etc/resolv.conf "$resolver"
mkdir -p /etc/labctl /var/lib/labctl /srv/restricted

# The services of a role that the host has lost must not linger.
for service in $(cat /var/lib/labctl/services 2>/dev/null); do
	[[ " $services " == *" $service "* ]] || systemctl --quiet disable --now "$service"
done
put /var/lib/labctl/services "$services"

# Isolation bounces the link, after which networkd may fail to restore the default
# route.
for network in /{etc,run}/systemd/network/*.network; do
	if [[ -f $network ]]; then
		mkdir -p "/etc/systemd/network/${network##*/}.d"
		put "/etc/systemd/network/${network##*/}.d/labctl.conf" $'[Network]\nIgnoreCarrierLoss=yes'
	fi
done
[[ ! -L /run/systemd/units/invocation:systemd-networkd.service ]] || systemctl restart systemd-networkd
