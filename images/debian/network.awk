# Turns the network-config of Proxmox's cloud-init drive into commands for ip -batch.
# Arguments: each NIC's address file in sysfs, and then network-config.
BEGIN { print "link set lo up" }

FILENAME ~ /\/address$/ {
	n = split(FILENAME, path, "/")
	nics[$1] = path[n - 1]
	next
}

{ gsub(/'/, "") }
$2 == "type:" { type = $3 }

$1 == "mac_address:" {
	nic = nics[$2]
	if (nic == "")
		print "no NIC has the address " $2 >"/dev/stderr"
	else
		print "link set " nic " up"
}

$2 == "type:" && type == "dhcp4" { print nic " asks for DHCP, and this image takes only static addresses" >"/dev/stderr" }
type != "static" || nic == "" { next }

$1 == "address:" { address = $2 }
$1 == "netmask:" { print "address replace " address "/" $2 " broadcast + dev " nic }
$1 == "gateway:" { print "route replace default via " $2 " dev " nic " onlink" }
