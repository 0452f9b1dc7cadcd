package qemu

import (
	"fmt"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// The files in a VM's folder, beside its disks.
const (
	consoleFile   = "console.log"
	errorFile     = "qemu.log"
	cloudInitFile = "cloudinit.iso"
)

// The descriptors that QEMU inherits. The NICs' follow in order.
const (
	monitorFD = 3 + iota
	agentFD
	firstNICFD
)

// NICs take the PCI slots from firstNICSlot to the bus's last.
const (
	firstNICSlot = 9
	maxNICs      = 32 - firstNICSlot
)

func (l launching) args() []string {
	args := []string{
		"-name", fmt.Sprintf("labctl-%d", l.machine.VMID), "-nodefaults", "-no-user-config", "-display", "none", "-S",
		"-chardev", fmt.Sprintf("socket,id=monitor,fd=%d", monitorFD), "-mon", "chardev=monitor,mode=control",
		"-chardev", fmt.Sprintf("socket,id=agent,fd=%d", agentFD),
		"-serial", "file:" + consoleFile,
	}
	if l.accel == KVM {
		args = append(args, "-accel", "kvm", "-cpu", "host")
	} else {
		// x86-64-v2 with AES, as on Proxmox. Emulated AVX is slower than the code that it replaces.
		args = append(args, "-accel", "tcg,tb-size=256", "-cpu", "qemu64,+aes,+pclmulqdq,+popcnt,+sse4.1,+sse4.2,+ssse3")
	}
	if l.machine.Screen {
		args = append(args, "-vnc", "none,password=on")
	}
	if l.snapshot != "" {
		args = append(args, "-loadvm", l.snapshot)
	}
	if l.throwaway {
		args = append(args, "-snapshot")
	}
	return append(args, deviceArgs(l.machine)...)
}

// deviceArgs describes the hardware that a snapshot with RAM depends on.
func deviceArgs(m pve.Machine) []string {
	args := []string{
		"-machine", "pc,vmport=off", "-m", strconv.Itoa(m.MemoryMiB), "-smp", strconv.Itoa(m.CPUs),
		"-device", "virtio-scsi-pci,id=scsi,addr=5",
		// The generator gives guests that resume from one snapshot different random numbers.
		"-device", "virtio-rng-pci,addr=6",
		// Memory that a guest frees goes back to the host.
		"-device", "virtio-balloon-pci,free-page-reporting=on,addr=7",
	}
	if m.UUID != "" {
		args = append(args, "-uuid", m.UUID)
	}
	if m.Screen {
		args = append(args, "-device", "VGA,addr=2")
	}
	if m.Agent {
		args = append(args, "-device", "virtio-serial-pci,addr=8", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0")
	}
	for i, slot := range m.Disks {
		// A range is made again from its file, so its disks need not outlive a power cut of the host.
		args = append(args,
			"-drive", fmt.Sprintf("if=none,id=%s,file=%s,format=qcow2,cache=unsafe,discard=unmap,werror=report", slot, diskFile(slot)),
			"-device", fmt.Sprintf("%s,bootindex=%d", driveDevice(slot, "hd"), i+1))
	}
	if m.CloudInit != nil {
		args = append(args,
			"-drive", fmt.Sprintf("if=none,id=%s,file=%s,format=raw,readonly=on", m.CloudInit.Slot, cloudInitFile),
			"-device", driveDevice(m.CloudInit.Slot, "cd"))
	}
	for i, nic := range m.NICs {
		args = append(args, "-netdev", fmt.Sprintf("socket,id=%s,fd=%d", netdevID(nic), firstNICFD+i), "-device", nicDevice(nic))
	}
	return args
}

// driveDevice returns the device for a slot such as scsi1. Kind is hd or cd.
func driveDevice(slot, kind string) string {
	bus := strings.TrimRight(slot, "0123456789")
	n, _ := strconv.Atoi(slot[len(bus):])
	switch bus {
	case "scsi":
		return fmt.Sprintf("scsi-%s,drive=%s,bus=scsi.0,scsi-id=%d", kind, slot, n)
	case "ide":
		return fmt.Sprintf("ide-%s,drive=%s,bus=ide.%d,unit=%d", kind, slot, n/2, n%2)
	}
	return "virtio-blk-pci,drive=" + slot
}

func netdevID(nic pve.NIC) string { return "port" + strconv.Itoa(nic.Index) }

func deviceID(nic pve.NIC) string { return "net" + strconv.Itoa(nic.Index) }

// nicDevice gives a NIC a fixed PCI slot, so that adding one renames no other in the guest.
func nicDevice(nic pve.NIC) string {
	driver := nic.Model
	if driver == "virtio" {
		driver = "virtio-net-pci"
	}
	return fmt.Sprintf("%s,id=%s,netdev=%s,mac=%s,romfile=,addr=%x", driver, deviceID(nic), netdevID(nic), nic.MAC, firstNICSlot+nic.Index)
}
