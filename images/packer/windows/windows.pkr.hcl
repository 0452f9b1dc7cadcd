# Windows Server 2022 and Windows 11. Evaluation media need the internet, to be activated.
#
# Both boot by BIOS and have no TPM: a TPM's state keeps some storages from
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
  answers = templatefile("${path.root}/Autounattend.xml.pkrtpl", {
    password    = var.build_password
    language    = var.language
    product_key = var.product_key
    image_index = coalesce(var.image_index, var.system == "windows-2022" ? "2" : "1")
    drivers     = var.system == "windows-2022" ? "2k22" : "w11"
  })
}

build {
  source "proxmox-iso.template" {
    # For a Windows ostype, Proxmox writes the cloud-init drive as configdrive2.
    os = "win11"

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
