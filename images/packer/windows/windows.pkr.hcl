# Windows Server 2019 and 2022, and Windows 10 and 11. Evaluation media need the internet, to be activated.
#
# All boot by BIOS and have no TPM: a TPM's state keeps some storages from
# taking snapshots, and would make Windows 11 encrypt the disk.

variable "virtio_iso" {
  type        = string
  description = "The virtio-win ISO, as a Proxmox volume."
}

variable "disk_size" {
  type        = string
  default     = "64G"
  description = "The template's disk."
}

variable "image_index" {
  type        = string
  default     = ""
  description = "The edition's index in install.wim. The default suits the evaluation ISOs."
}

variable "product_key" {
  type        = string
  default     = ""
  description = "For media that ask for one. The evaluation ISOs do not."
}

variable "language" {
  type        = string
  default     = "en-US"
  description = "The language of the media."
}

variable "activate" {
  type        = bool
  default     = true
  description = "Whether to activate evaluation media. Unactivated, their clones shut down every hour."
}

locals {
  # The edition with a desktop, virtio-win's folder, and Proxmox's ostype.
  release = {
    windows-2019 = { index = "2", drivers = "2k19", ostype = "win10" }
    windows-2022 = { index = "2", drivers = "2k22", ostype = "win11" }
    windows-10   = { index = "1", drivers = "w10", ostype = "win10" }
    windows-11   = { index = "1", drivers = "w11", ostype = "win11" }
  }[var.system]
}

locals {
  answers = templatefile("${path.root}/Autounattend.xml.pkrtpl", {
    password    = var.build_password
    language    = var.language
    product_key = var.product_key
    image_index = coalesce(var.image_index, local.release.index)
    drivers     = local.release.drivers
  })
}

build {
  source "proxmox-iso.template" {
    # For a Windows ostype, Proxmox writes the cloud-init drive as configdrive2.
    os = local.release.ostype

    additional_iso_files {
      type     = "sata"
      index    = "0"
      iso_file = var.virtio_iso
      unmount  = true
    }

    # labctl has put the scripts and the user's installers into the folder cd.
    additional_iso_files {
      type             = "sata"
      index            = "1"
      iso_storage_pool = var.iso_storage
      unmount          = true
      cd_label         = "LABCTL"
      cd_files         = ["${path.root}/cd/*"]
      cd_content       = { "Autounattend.xml" = local.answers }
    }

    ssh_username = "Administrator"
    ssh_password = var.build_password
    ssh_timeout  = "90m"
  }

  provisioner "powershell" {
    scripts          = ["${path.root}/activate.ps1", "${path.root}/install.ps1", "${path.root}/seal.ps1"]
    environment_vars = ["ACTIVATE=${var.activate}"]
    # After sysprep, Packer cannot count on reaching the guest again.
    skip_clean = true
  }
}
