package pve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Number is an integer or boolean, which replies give as a number, a string or true.
type Number int64

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(data []byte) error {
	switch text := strings.Trim(string(data), `"`); text {
	case "true":
		*n = 1
	case "false", "null", "":
		*n = 0
	default:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("want a number, got %s", data)
		}
		*n = Number(value)
	}
	return nil
}

// Config is a VM's settings, or any other flat object, with every value as text.
type Config map[string]string

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Config) UnmarshalJSON(data []byte) error {
	var raw map[string]any
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	*c = make(Config, len(raw))
	for key, value := range raw {
		switch value := value.(type) {
		case string:
			(*c)[key] = value
		case float64:
			(*c)[key] = strconv.FormatFloat(value, 'f', -1, 64)
		case bool:
			(*c)[key] = strconv.Itoa(Bit(value))
		}
	}
	return nil
}

var (
	nicKey  = regexp.MustCompile(`^net\d+$`)
	diskKey = regexp.MustCompile(`^(scsi|virtio|sata|ide)\d+$`)
)

func (c Config) keys(pattern *regexp.Regexp) []string {
	var keys []string
	for key := range c {
		if pattern.MatchString(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// NICs returns the keys of the network cards, such as net0.
func (c Config) NICs() []string { return c.keys(nicKey) }

// HasCloudInit reports whether the VM has a cloud-init drive.
func (c Config) HasCloudInit() bool {
	return slices.ContainsFunc(c.keys(diskKey), func(key string) bool { return strings.Contains(c[key], "cloudinit") })
}

// Disk is a volume that a VM's snapshots must cover.
type Disk struct {
	// Key is its place in the config, such as scsi0.
	Key, Storage string
	QCOW2        bool
}

// TPMState is the key of the disk that holds a TPM's state.
const TPMState = "tpmstate0"

func (c Config) disk(key string) Disk {
	volume, _, _ := strings.Cut(cmp.Or(Property(c[key], "file"), c[key]), ",")
	storage, _, _ := strings.Cut(volume, ":")
	return Disk{Key: key, Storage: storage, QCOW2: strings.HasSuffix(volume, ".qcow2")}
}

// Disks returns all that are not CDs, with the EFI variables and the TPM's state.
func (c Config) Disks() []Disk {
	var disks []Disk
	for _, key := range append(c.keys(diskKey), "efidisk0", TPMState) {
		if c[key] != "" && Property(c[key], "media") != "cdrom" {
			disks = append(disks, c.disk(key))
		}
	}
	return disks
}

// BootStorage returns the storage that holds the boot disk.
func (c Config) BootStorage() string {
	key, _ := c.BootDisk()
	return c.disk(key).Storage
}

// BootDisk returns the key and the size in MiB of the first disk in the boot
// order, or else of any disk.
func (c Config) BootDisk() (key string, size int) {
	for _, key := range append(strings.Split(Property(c["boot"], "order"), ";"), c.keys(diskKey)...) {
		if disk := c[key]; diskKey.MatchString(key) && disk != "" && Property(disk, "media") != "cdrom" {
			return key, mebibytes(Property(disk, "size"))
		}
	}
	return "", 0
}

func mebibytes(size string) int {
	digits := strings.TrimRight(size, "KMGT")
	n, _ := strconv.ParseFloat(digits, 64)
	return int(n * map[string]float64{"": 1.0 / (1 << 20), "K": 1.0 / (1 << 10), "M": 1, "G": 1 << 10, "T": 1 << 20}[size[len(digits):]])
}

// Property returns one value of a "key=value,..." string, or "".
func Property(list, key string) string {
	for item := range strings.SplitSeq(list, ",") {
		if value, ok := strings.CutPrefix(item, key+"="); ok {
			return value
		}
	}
	return ""
}

// WithProperty returns list with key set to value, or without key if value is "".
func WithProperty(list, key, value string) string {
	items := slices.DeleteFunc(strings.Split(list, ","), func(item string) bool { return strings.HasPrefix(item, key+"=") })
	if value != "" {
		items = append(items, key+"="+value)
	}
	return strings.Join(items, ",")
}

// SameProperties compares two "key=value,..." strings, whose order and MAC
// addresses' letter case Proxmox does not keep.
func SameProperties(a, b string) bool {
	split := func(list string) []string {
		return slices.Sorted(strings.SplitSeq(strings.ToLower(strings.TrimSpace(list)), ","))
	}
	return slices.Equal(split(a), split(b))
}

// Words splits a list of tags or content types.
func Words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ';' || r == ',' || r == ' ' })
}
