package pve

import (
	"cmp"
	"fmt"
)

// release is a version of Proxmox VE, such as 902 for 9.2.
type release int

// The releases from which a behaviour holds.
const (
	withLargeBodies   release = 804 // and with an error's text in the body
	withDiskUploads   release = 804
	pve9              release = 900
	withTPMFormats    release = 901
	withCreateTags    release = 902 // tags are checked when a VM is made
	withLiveTPMChains release = 902 // a running VM's TPM state can be snapshotted on volume chains
	withCleanupWaits  release = 902
)

// parseRelease reads a release such as "9.2". Without one it takes the major version's last.
func parseRelease(text string, major int) (release, error) {
	if major = cmp.Or(major, 9); text == "" && major == 9 {
		return 902, nil
	} else if text == "" {
		return release(major*100 + 4), nil
	}
	var minor int
	if _, err := fmt.Sscanf(text, "%d.%d", &major, &minor); err != nil {
		return 0, fmt.Errorf("the release %q is not of the form 9.2", text)
	}
	return release(major*100 + minor), nil
}

func (r release) String() string { return fmt.Sprintf("%d.%d", r/100, r%100) }

// qemu returns a QEMU version of the release's time.
func (r release) qemu() string {
	if r < pve9 {
		return "9.2"
	}
	return "10.1"
}

func (c *call) version() (any, error) {
	return object{"version": c.release.String() + ".0", "release": c.release.String(), "repoid": "00000000"}, nil
}
