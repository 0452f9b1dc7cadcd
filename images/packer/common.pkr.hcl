# What every template takes. labctl copies this file beside the system's own and
# sets these variables; a range file's packer_vars can set most of them too.

packer {
  required_plugins {
    proxmox = {
      source  = "github.com/hashicorp/proxmox"
      version = "~> 1.2.2"
    }
  }
}

variable "proxmox_url" {
  type        = string
  description = "The API's address, ending in /api2/json."
}

variable "token_id" {
  type        = string
  description = "Such as labctl@pve!range."
}

variable "token" {
  type        = string
  sensitive   = true
  description = "The token's secret."
}

variable "build_password" {
  type        = string
  sensitive   = true
  description = "Made up for one build. The template does not keep it."
}

variable "system" {
  type        = string
  description = "The range file's name for the system, such as windows-11."
}

variable "name" {
  type        = string
  description = "The template's name."
}

variable "node" {
  type        = string
  description = "The node to build on."
}

variable "vmid" {
  type        = number
  description = "The template's VMID."
}

variable "pool" {
  type        = string
  default     = ""
  description = "A pool for the template to join."
}

variable "storage" {
  type        = string
  description = "Holds the template's disk."
}

variable "disk_format" {
  type        = string
  description = "qcow2 on storage that keeps files, which snapshots need, and otherwise raw."
}

variable "iso" {
  type        = string
  description = "The installer, as a Proxmox volume."
}

variable "iso_storage" {
  type        = string
  description = "Holds the CD with the installer's answers during the build."
}

variable "bridge" {
  type        = string
  description = "A bridge with DHCP that the controller reaches."
}

variable "vlan" {
  type        = string
  default     = ""
  description = "The build's VLAN on that bridge."
}

variable "cpu_type" {
  type        = string
  default     = "x86-64-v2-AES"
  description = "Proxmox's CPU model."
}

variable "build_label" {
  type        = string
  default     = ""
  description = "Any text. A new one makes labctl build a new template from the same recipe."
}

# The system's build block adds its own settings to these.
source "proxmox-iso" "template" {
  proxmox_url  = var.proxmox_url
  username     = var.token_id
  token        = var.token
  node         = var.node
  pool         = var.pool
  task_timeout = "15m"

  # labctl finds the template by its name, and an unfinished VM by the other.
  # Set no tags: Proxmox can refuse them to a token that is confined to a pool.
  vm_id         = var.vmid
  vm_name       = "building-${var.name}"
  template_name = var.name

  # Without one, the template keeps the plugin's "Packer ephemeral build VM".
  template_description = "labctl finds this template by its name. Leave that as it is."

  cpu_type        = var.cpu_type
  cores           = 2
  memory          = 4096
  qemu_agent      = true
  scsi_controller = "virtio-scsi-single"
  boot            = "order=scsi0;ide2"

  cloud_init              = true
  cloud_init_storage_pool = var.storage

  disks {
    type         = "scsi"
    disk_size    = var.disk_size
    storage_pool = var.storage
    format       = var.disk_format
    discard      = true
  }

  network_adapters {
    model    = "virtio"
    bridge   = var.bridge
    vlan_tag = var.vlan
  }

  boot_iso {
    type     = "ide"
    index    = "2"
    iso_file = var.iso
    unmount  = true
  }
}
