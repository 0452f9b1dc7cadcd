package pve

import (
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// properties is a value of the form key=value,key=value.
type properties map[string]string

var nicModels = strings.Fields(nicModelList)

// parseProperties files a part that has no key under defaultKey.
func parseProperties(value, defaultKey string) properties {
	p := properties{}
	for part := range strings.SplitSeq(value, ",") {
		key, value, keyed := strings.Cut(part, "=")
		switch {
		case defaultKey == "model" && keyed && slices.Contains(nicModels, key):
			p["model"], p["macaddr"] = key, value
		case defaultKey == "file" && key == "volume":
			p["file"] = value
		case keyed:
			p[key] = value
		case part != "":
			p[defaultKey] = part
		}
	}
	return p
}

// after returns first, then the properties other than those left out, sorted as Proxmox has them.
func (p properties) after(first string, leaveOut ...string) string {
	parts := []string{first}
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if !slices.Contains(leaveOut, key) {
			parts = append(parts, key+"="+p[key])
		}
	}
	return strings.Join(parts, ",")
}

// normalizeNIC gives a netN value a new MAC if it has none.
func normalizeNIC(value string) string {
	p := parseProperties(value, "model")
	if p["macaddr"] == "" {
		p["macaddr"] = newMAC()
	}
	return p.nic()
}

func (p properties) nic() string {
	return p.after(p["model"]+"="+strings.ToUpper(p["macaddr"]), "model", "macaddr")
}

func newMAC() string {
	var b [3]byte
	rand.Read(b[:])
	return fmt.Sprintf("BC:24:11:%02X:%02X:%02X", b[0], b[1], b[2])
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// trimDescription drops what a description loses on its way through the VM's file.
func trimDescription(text string) string { return strings.TrimRight(text, " \t\r\n") }

// digest stands for the SHA-1 of a configuration file.
func digest(content any) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, content))) // fmt sorts maps
}

func setOrDelete(values map[string]string, key, value string) {
	if values[key] = value; value == "" {
		delete(values, key)
	}
}

func memoryBytes(config map[string]string) int64 {
	return int64(atoi(strings.TrimPrefix(config["memory"], "current="), 512)) << 20
}

// stateBytes is the room that a snapshot with RAM allocates.
func stateBytes(config map[string]string) int64 { return 2*memoryBytes(config) + 500<<20 }

const sizeUnits = "KMGT"

func parseSize(size string) int64 {
	digits := strings.TrimRight(size, sizeUnits)
	n, _ := strconv.ParseFloat(digits, 64)
	if digits != size {
		n *= float64(int64(1024) << (10 * strings.IndexByte(sizeUnits, size[len(digits)])))
	}
	return int64(n)
}

func formatSize(size int64) string {
	unit := ""
	for i := 0; i < len(sizeUnits) && size > 0 && size%1024 == 0; i++ {
		size, unit = size/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(size, 10) + unit
}
