# Cloudbase-Init runs this once for each instance. It opens the management NIC
# to the controller's key. labctl does the rest over SSH, and first makes its own account.
#
# Proxmox's drive names no MACs, so Cloudbase-Init's own plugin could give the
# address to the wrong NIC. labctl gives net0 the lowest MAC.
$ErrorActionPreference = 'Stop'

[string]$drive = "$((Get-Volume -FileSystemLabel config-2).DriveLetter):\openstack"
[string]$interfaces = Get-Content -Raw "$drive\content\0000"
if ($interfaces -notmatch 'iface eth0 inet static\s+address (?<address>\S+)\s+netmask (?<mask>\S+)') {
    throw 'the cloud-init drive has no static address for net0'
}
[object]$management = Get-NetAdapter -Physical | Sort-Object MacAddress | Select-Object -First 1
netsh.exe interface ipv4 set address "name=$($management.ifIndex)" static $Matches.address $Matches.mask
if ($LASTEXITCODE -ne 0) { throw 'netsh could not set the management address' }

# A domain controller has no local accounts. Elsewhere the password is one that nobody knows.
if ((Get-CimInstance Win32_ComputerSystem).DomainRole -lt 4) {
    Set-LocalUser -Name Administrator -PasswordNeverExpires $true -Password (ConvertTo-SecureString "Z-9x$([guid]::NewGuid())" -AsPlainText -Force)
    Enable-LocalUser -Name Administrator
}

# sshd ignores this file unless only Administrators and SYSTEM can write to it.
[pscustomobject]$metadata = Get-Content -Raw "$drive\latest\meta_data.json" | ConvertFrom-Json
[string]$keys = Join-Path $env:ProgramData 'ssh\administrators_authorized_keys'
Set-Content -Encoding ASCII -Path $keys -Value $metadata.public_keys.PSObject.Properties.Value
icacls.exe $keys /inheritance:r /grant '*S-1-5-32-544:F' /grant '*S-1-5-18:F'
if ($LASTEXITCODE -ne 0) { throw "icacls could not restrict $keys" }

Set-Service sshd -StartupType Automatic
Start-Service sshd
