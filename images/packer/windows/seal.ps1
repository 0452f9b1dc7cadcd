# Takes the machine's identity and the build's password out of the template. Packer then shuts it down.
. "$((Get-Volume -FileSystemLabel LABCTL).DriveLetter):\build.ps1"

# sysprep refuses apps that this user has and new users would not get.
[string[]]$provisioned = (Get-AppxProvisionedPackage -Online).DisplayName
Get-AppxPackage | Where-Object { -not $_.NonRemovable -and -not $_.IsFramework -and $_.Name -notin $provisioned } |
    Remove-AppxPackage -ErrorAction SilentlyContinue

# In a clone, first-boot.ps1 starts sshd, which then makes host keys of its own.
Set-Service sshd -StartupType Manual
Remove-Item -Force "$env:ProgramData\ssh\ssh_host_*"

Remove-ItemProperty 'HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Winlogon' -Name AutoAdminLogon, DefaultPassword -ErrorAction SilentlyContinue
Remove-Item -Force "$env:SystemRoot\Panther\unattend*.xml", "$env:SystemRoot\Temp\labctl-*.log" -ErrorAction SilentlyContinue
Set-LocalUser -Name Administrator -Password (ConvertTo-SecureString "Z-9x$([guid]::NewGuid())" -AsPlainText -Force)

# sysprep would undo the activation, and a clone has no internet to repeat it.
if ((Get-Evaluation).LicenseStatus -eq 1) {
    Set-Policy 'SOFTWARE\Microsoft\Windows NT\CurrentVersion\SoftwareProtectionPlatform' SkipRearm 1
}

# sysprep cannot read a path with spaces in it.
[string]$answers = "$env:SystemRoot\Temp\Unattend.xml"
Copy-Item "$Cloudbase\conf\Unattend.xml" $answers
Invoke-Program "$env:SystemRoot\System32\Sysprep\sysprep.exe" "/generalize /oobe /quiet /quit /unattend:$answers"
[string]$state = (Get-ItemProperty 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Setup\State').ImageState
if ($state -ne 'IMAGE_STATE_GENERALIZE_RESEAL_TO_OOBE') {
    Get-Content -Tail 20 "$env:SystemRoot\System32\Sysprep\Panther\setuperr.log"
    throw "sysprep left Windows in the state $state"
}
