# Leads the sink's web ports to a port on the router's loopback, or with no port ends that.
# Variables: port, sink.
nft -f - <<<$'add table ip labctl_setup\ndelete table ip labctl_setup'
echo 0 >/proc/sys/net/ipv4/conf/all/route_localnet
[[ -n $port ]] || exit 0

lead="ip daddr $sink tcp dport { 80, 443 } dnat to 127.0.0.1:$port"
nft -f - <<END
table ip labctl_setup {
	chain guests { type nat hook prerouting priority -100; $lead; }
	chain own { type nat hook output priority -100; $lead; }
}
END
echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
