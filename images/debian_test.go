package images

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The text is laid out as qemu-server's Cloudinit.pm writes it.
const proxmoxNetwork = `version: 1
config:
    - type: physical
      name: eth0
      mac_address: '02:00:00:23:29:00'
      subnets:
      - type: static
        address: '10.254.0.20'
        netmask: '255.255.252.0'
      - type: static6
        address: 'fd00::2/64'
        gateway: 'fd00::1'
    - type: physical
      name: eth1
      mac_address: '02:00:00:23:29:01'
      subnets:
      - type: static
        address: '10.10.20.11'
        netmask: '255.255.255.0'
        gateway: '10.10.20.1'
    - type: physical
      name: eth2
      mac_address: '02:00:00:23:29:02'
      subnets:
      - type: dhcp4
    - type: physical
      name: eth3
      mac_address: '02:00:00:23:29:03'
      subnets:
      - type: static
        address: '10.10.30.11'
        netmask: '255.255.255.0'
    - type: nameserver
      address:
      - '10.10.20.1'
      search:
      - 'corp.test'
`

func TestTheImageFindsNICsByTheirAddressOnTheCloudInitDrive(t *testing.T) {
	dir := t.TempDir()
	args := []string{"-f", "debian/network.awk"}
	for _, file := range [][2]string{
		{"eth0/address", "02:00:00:23:29:01\n"}, {"eth1/address", "02:00:00:23:29:00\n"}, {"eth2/address", "02:00:00:23:29:02\n"},
		{"network-config", proxmoxNetwork},
	} {
		args = append(args, filepath.Join(dir, file[0]))
		mustWrite(t, args[len(args)-1], file[1])
	}
	var complaints strings.Builder
	cmd := exec.Command("awk", args...)
	cmd.Stderr = &complaints
	const want = `link set lo up
link set eth1 up
address replace 10.254.0.20/255.255.252.0 broadcast + dev eth1
link set eth0 up
address replace 10.10.20.11/255.255.255.0 broadcast + dev eth0
route replace default via 10.10.20.1 dev eth0 onlink
link set eth2 up
`
	if got, err := cmd.Output(); err != nil || string(got) != want {
		t.Errorf("got %v and:\n%s", err, got)
	}
	wantLines(t, complaints.String(), "eth2 asks for DHCP, and this image takes only static addresses", "no NIC has the address 02:00:00:23:29:03")
}
