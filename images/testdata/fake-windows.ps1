# Stands in for the Windows cmdlets that the role scripts call, so that PowerShell
# on Linux can run them. It is this project's reading of their documentation.
#
# The machine and the directory are JSON files, and each change is a line in a log.
[hashtable]$global:Machine = Get-Content -Raw $env:FAKE_MACHINE | ConvertFrom-Json -AsHashtable
[hashtable]$global:Directory = Get-Content -Raw $env:FAKE_DIRECTORY | ConvertFrom-Json -AsHashtable
[string]$global:Root = 'DC=corp,DC=test'
[string]$global:DomainAdmins = "CN=Domain Admins,CN=Users,$Root"

function Save-Change {
    param([string]$What)
    Add-Content $env:FAKE_LOG $What
    $Machine | ConvertTo-Json -Depth 5 | Set-Content $env:FAKE_MACHINE
    $Directory | ConvertTo-Json -Depth 5 | Set-Content $env:FAKE_DIRECTORY
}

# Some changes wait for a reboot, which also ends the SSH connection.
if (Test-Path $env:FAKE_REBOOTED) {
    Remove-Item $env:FAKE_REBOOTED
    foreach ($key in $Machine.AfterReboot.Keys) { $Machine[$key] = $Machine.AfterReboot[$key] }
    $Machine.AfterReboot, $Machine.Session = @{}, $null
    Save-Change 'reboot'
}
$env:COMPUTERNAME = $Machine.Name.ToUpper()

# A new connection is labctl's if that is an administrator here, and otherwise Administrator's.
if (-not $Machine.Session) {
    [hashtable]$own = if ($Machine.Role -ge 4) { $Directory["CN=labctl,CN=Users,$Root"] } else { $Machine.Users.labctl }
    [bool]$domainAdmin = $Machine.Role -ge 4 -and $Directory[$DomainAdmins].member -contains "CN=labctl,CN=Users,$Root"
    [bool]$admitted = $own.enabled -and ($own.administrator -or $domainAdmin)
    $Machine.Session = if ($admitted) { 'labctl' } else { 'Administrator' }
    Save-Change "logon $($Machine.Session)"
}
$env:USERNAME = $Machine.Session

function Get-Plain {
    param([securestring]$Secret)
    ConvertFrom-SecureString $Secret -AsPlainText
}

function Assert-Credential {
    param([pscredential]$Credential)
    if ((Get-Plain $Credential.Password) -cne $Directory["CN=Administrator,CN=Users,$Root"].password) {
        throw 'The user name or password is incorrect.'
    }
}

foreach ($name in -split 'Start-Sleep Set-NetIPInterface Set-DnsClient Set-DnsClientServerAddress Get-NetFirewallRule
    Remove-NetFirewallRule New-NetFirewallRule Set-DnsServerSetting Set-DnsServerForwarder Clear-DnsClientCache Get-SmbSession') {
    Set-Item "function:global:$name" {}
}
foreach ($name in 'w32tm.exe', 'icacls.exe', 'cmd.exe') {
    Set-Item "function:global:$name" { $global:LASTEXITCODE = 0 }
}

# The host.
function Get-NetAdapter { 0, 1 | ForEach-Object { [pscustomobject]@{ ifIndex = $_; MacAddress = "02-00-00-00-AB-0$_" } } }
function Get-NetIPAddress { if ($Machine.Address) { [pscustomobject]$Machine.Address } }
function Get-NetRoute { if ($Machine.Route) { [pscustomobject]$Machine.Route } }
function Remove-NetIPAddress { process { Save-Change 'remove address' } }
function Remove-NetRoute { process { Save-Change 'remove route' } }
function Get-Service { [pscustomobject]@{ Status = 'Running' } }
function Get-DnsServerSetting { [pscustomobject]@{ ListeningIPAddress = @() } }
function Resolve-DnsName { $Directory.Count -gt 0 }
function Install-WindowsFeature { [pscustomobject]@{ RestartNeeded = 'No' } }
function Set-Date { param([datetime]$Date) Save-Change "clock $($Date.ToUniversalTime().ToString('yyyy-MM-dd'))" }
function Rename-Computer { param([string]$NewName) $Machine.AfterReboot.Name = $NewName; Save-Change "rename $NewName" }
function New-ItemProperty { param([string]$Name, [int]$Value) $Machine[$Name] = $Value; Save-Change "set $Name" }
function Get-Process { $Machine.Processes | Where-Object { $_ } | ForEach-Object { [pscustomobject]$_ } }
function Get-Acl { [pscustomobject]@{ Owner = $Machine.FileOwner } }
function Write-VolumeCache { param([Parameter(Mandatory)][char]$DriveLetter) Save-Change "flush $DriveLetter" }

function Get-CimInstance {
    param([string]$ClassName, [string]$Filter)
    if ($ClassName -ne 'SoftwareLicensingProduct') {
        return [pscustomobject]@{ DomainRole = $Machine.Role; Domain = $Machine.Domain; PartOfDomain = [bool]$Machine.Domain }
    }
    # The class also lists every edition that is not installed.
    if ($Filter -notmatch 'PartialProductKey IS NOT NULL') {
        [pscustomobject]@{ Description = 'Windows(R) Operating System, VOLUME_MAK channel'; LicenseStatus = 0; GracePeriodRemaining = 0 }
    }
    if ($Machine.License) { [pscustomobject]$Machine.License }
}

function Invoke-CimMethod {
    param([string]$MethodName)
    switch ($MethodName) {
        UnjoinDomainOrWorkgroup {
            $Machine.AfterReboot = @{ Role = 0; Domain = '' }
            Save-Change 'leave'
        }
        Activate {
            if (-not $Machine.Internet) { Write-Error -ErrorAction Stop -ErrorId 'HRESULT 0x80072ee7' -Message ' ' }
            $Machine.License.LicenseStatus, $Machine.License.GracePeriodRemaining = 1, (180 * 1440)
            Save-Change 'activate'
        }
    }
    [pscustomobject]@{ ReturnValue = 0 }
}

function wevtutil.exe { $global:LASTEXITCODE = 0; Save-Change "wevtutil $args" }

# Local accounts, which a domain controller does not have.
function Get-LocalUsers { if ($Machine.Role -ge 4) { throw 'The request is not supported.' }; $Machine.Users }
function Get-LocalUser { (Get-LocalUsers).Keys | ForEach-Object { [pscustomobject]@{ Name = $_ } } }
function Set-LocalUser { param([string]$Name, [securestring]$Password) (Get-LocalUsers)[$Name].password = Get-Plain $Password }

function New-LocalUser {
    param([string]$Name)
    if ((Get-LocalUsers)[$Name]) { throw "User $Name already exists." }
    $Machine.Users[$Name] = @{ enabled = $true }
    Save-Change "local user $Name"
}

function Add-LocalGroupMember {
    param([ValidateSet('S-1-5-32-544')][string]$SID, [string]$Member)
    if ((Get-LocalUsers)[$Member].administrator) { Write-Error -ErrorAction Stop -ErrorId MemberExists "$Member is already a member of group Administrators." }
    $Machine.Users[$Member].administrator = $true
    Save-Change "local administrator $Member"
}

function Get-Volume {
    param([string]$FileSystemLabel)
    if ($FileSystemLabel) { return [pscustomobject]@{ DriveLetter = [char]'E' } }
    [pscustomobject]@{ DriveLetter = [char]'C'; DriveType = 'Fixed'; FileSystem = 'NTFS' }
    [pscustomobject]@{ DriveLetter = [char]'D'; DriveType = 'CD-ROM'; FileSystem = 'CDFS' }
    [pscustomobject]@{ DriveLetter = $null; DriveType = 'Fixed'; FileSystem = 'FAT32' }
}

function Stop-Process {
    param([int]$Id)
    $Machine.Processes = @($Machine.Processes | Where-Object { $_.Id -ne $Id -or $_.Stubborn })
    Save-Change "stop $Id"
}

function New-NetIPAddress {
    param([int]$InterfaceIndex, [ipaddress]$IPAddress, [int]$PrefixLength)
    $Machine.Address = @{ InterfaceIndex = $InterfaceIndex; IPAddress = "$IPAddress"; PrefixLength = $PrefixLength; PrefixOrigin = 'Manual' }
    Save-Change "address $InterfaceIndex $IPAddress/$PrefixLength"
}

function New-NetRoute {
    param([string]$DestinationPrefix, [ipaddress]$NextHop)
    $Machine.Route = @{ DestinationPrefix = $DestinationPrefix; NextHop = "$NextHop" }
    Save-Change "route $NextHop"
}

function Get-SmbShare {
    param([string]$Name)
    if ($Name -eq 'SYSVOL') { return $Machine.Role -ge 4 }
    @($Machine.Shares.Values) | ForEach-Object { [pscustomobject]$_ }
}

function Remove-SmbShare { param([string]$Name) $Machine.Shares.Remove($Name); Save-Change "unshare $Name" }

function New-SmbShare {
    param([string]$Name, [string]$Description, [string[]]$ChangeAccess)
    if ($Machine.Shares[$Name]) { throw 'The name has already been shared.' }
    ($Machine.Shares[$Name] = @{ Name = $Name; Description = $Description })
    Save-Change "share $Name $($ChangeAccess -join ',')"
}

# The domain.
function Install-ADDSForest {
    param([string]$DomainName, [string]$DomainNetbiosName, [securestring]$SafeModeAdministratorPassword)
    $Machine.AfterReboot = @{ Role = 5; Domain = $DomainName; Users = @{} }
    $Directory.Clear()
    # The local accounts become the domain's, but only Administrator joins Domain Admins.
    foreach ($name in $Machine.Users.Keys) {
        $Directory["CN=$name,CN=Users,$Root"] = $Machine.Users[$name] + @{ objectClass = 'user'; sAMAccountName = $name }
    }
    $Directory[$DomainAdmins] = @{ objectClass = 'group'; sAMAccountName = 'Domain Admins'; member = @("CN=Administrator,CN=Users,$Root") }
    Save-Change "forest $DomainName $DomainNetbiosName"
    [pscustomobject]@{ Status = 'Success' }
}

function Install-ADDSDomainController {
    param([string]$DomainName, [pscredential]$Credential)
    Assert-Credential $Credential
    # A further controller loses its local accounts.
    $Machine.AfterReboot = @{ Role = 4; Domain = $DomainName; Users = @{} }
    Save-Change "replica $DomainName"
    [pscustomobject]@{ Status = 'Success' }
}

function Add-Computer {
    param([string]$DomainName, [pscredential]$Credential)
    Assert-Credential $Credential
    if ($Machine.Domain) { throw 'It is already in that domain.' }
    $Machine.AfterReboot = @{ Role = 1; Domain = $DomainName }
    Add-Entry "CN=$($Machine.Name),CN=Computers,$Root" @{ objectClass = 'computer'; sAMAccountName = "$($Machine.Name)$" }
}

# It gives the channel's state at its last use, and asks no controller.
function Test-ComputerSecureChannel { $Machine.Role -eq 1 }

# It ends with status 0 even when the trust is broken.
function nltest.exe {
    $global:LASTEXITCODE = 0
    if ("$args" -ne "/sc_verify:$($Machine.Domain)") {
        $global:LASTEXITCODE = 1
        return 'I_NetLogonControl failed: Status = 1355 0x54b ERROR_NO_SUCH_DOMAIN'
    }
    [bool]$known = $Directory.Contains("CN=$($Machine.Name),CN=Computers,$Root")
    [string]$connection = if ($known) { '0 0x0 NERR_Success' } else { '1787 0x6fb ERROR_NO_TRUST_SAM_ACCOUNT' }
    'Flags: b0 HAS_IP  HAS_TIMESERV'
    'Trusted DC Name \\ad1.corp.test'
    "Trusted DC Connection Status Status = $connection"
    "Trust Verification Status = $(if ($Machine.StalePassword) { '86 0x56 ERROR_INVALID_PASSWORD' } else { $connection })"
    'The command completed successfully'
}

# The directory.
function Get-ADDomain { [pscustomobject]@{ DistinguishedName = $Root; DomainSID = 'S-1-5-21-1' } }
function Get-ADRootDSE { [pscustomobject]@{ configurationNamingContext = "CN=Configuration,$Root" } }
function Find-Entry { param([string]$Name) @($Directory.Values | Where-Object { $_.sAMAccountName -eq $Name })[0] }
function Get-ADUser { param([string]$Identity) [pscustomobject](Find-Entry $Identity) }

function Get-ADGroup {
    param([ValidateSet('S-1-5-21-1-512')][string]$Identity)
    [pscustomobject]@{ DistinguishedName = $DomainAdmins; member = $Directory[$DomainAdmins].member }
}

# The built-in Administrators group has no right to delete a subtree.
function Remove-ADObject {
    param([string]$Identity, [switch]$Recursive)
    if ($Recursive -and $Directory[$DomainAdmins].member -notcontains "CN=$env:USERNAME,CN=Users,$Root") { throw 'Access is denied' }
    $Directory.Remove($Identity)
    Save-Change "remove $Identity"
}

function Add-Entry {
    param([string]$DN, [hashtable]$Entry)
    if ($Directory.Contains($DN)) { throw "$DN already exists" }
    $Directory[$DN] = $Entry
    Save-Change "add $DN"
}

# Takes a filter that is one equality, or a conjunction of them.
function Get-ADObject {
    param([string]$LDAPFilter, [string]$SearchBase, [string]$SearchScope)
    foreach ($dn in @($Directory.Keys)) {
        [hashtable]$entry = @{ DistinguishedName = $dn } + $Directory[$dn]
        [object[]]$failed = [regex]::Matches($LDAPFilter, '\((\w+)=([^)]*)\)') | Where-Object { $entry[$_.Groups[1].Value] -notlike $_.Groups[2].Value }
        if (-not $failed -and ($SearchScope -ne 'OneLevel' -or $dn.Split(',', 2)[1] -eq $SearchBase)) { [pscustomobject]$entry }
    }
}

function New-ADOrganizationalUnit {
    param([string]$Name, [string]$Path, [string]$Description)
    Add-Entry "OU=$Name,$Path" @{ objectClass = 'organizationalUnit'; ou = $Name; description = $Description }
}

function New-ADUser {
    param([string]$Name, [string]$Path, [string]$Description)
    Add-Entry "CN=$Name,$Path" @{ objectClass = 'user'; sAMAccountName = $Name; description = $Description }
}

function New-ADGroup {
    param([string]$Name, [string]$Path, [string]$Description)
    Add-Entry "CN=$Name,$Path" @{ objectClass = 'group'; sAMAccountName = $Name; description = $Description; member = @() }
}

function Move-ADObject {
    param([string]$Identity, [string]$TargetPath)
    $Directory["$($Identity.Split(',')[0]),$TargetPath"] = $Directory[$Identity]
    $Directory.Remove($Identity)
    Save-Change "move $Identity to $TargetPath"
}

# A new user is disabled.
function Set-ADUser {
    param([string]$Identity, [string]$DisplayName, [bool]$Enabled)
    if ($Enabled) { (Find-Entry $Identity).enabled = $true; Save-Change "enable $Identity" }
    if ($DisplayName) { Save-Change "display $Identity $DisplayName" }
}

function Set-ADAccountExpiration { param([string]$Identity, [datetime]$DateTime) Save-Change "expire $Identity in $($DateTime.Year)" }
function Disable-ADAccount { param([string]$Identity) (Find-Entry $Identity).enabled = $false; Save-Change "disable $Identity" }

function Set-ADAccountPassword {
    param([string]$Identity, [securestring]$NewPassword)
    [hashtable]$user = Find-Entry $Identity
    $user.password, $user.pwdLastSet = (Get-Plain $NewPassword), [datetime]::UtcNow.Ticks
    Save-Change "password $Identity"
}

function Add-ADGroupMember {
    param([string]$Identity, [string]$Members)
    $Directory[$Identity].member += $Members
    Save-Change "enlist $Members in $Identity"
}

function Remove-ADGroupMember {
    param([string]$Identity, [string]$Members)
    $Directory[$Identity].member = @($Directory[$Identity].member -ne $Members)
    Save-Change "delist $Members from $Identity"
}

# The programs of a template's build.
foreach ($name in -split 'Get-AppxProvisionedPackage Get-AppxPackage Remove-AppxPackage Set-Service Remove-ItemProperty') {
    Set-Item "function:global:$name" {}
}
function Get-ItemProperty { [pscustomobject]@{ ImageState = $Machine.ImageState } }

function Start-Process {
    param([string]$FilePath, [string]$ArgumentList)
    if ($FilePath -eq 'reg.exe' -and $ArgumentList -like '*\SoftwareProtectionPlatform" /v SkipRearm /t REG_DWORD /d 1 *') { $Machine.SkipRearm = $true }
    if ($FilePath -like '*sysprep.exe') {
        $Machine.ImageState = 'IMAGE_STATE_GENERALIZE_RESEAL_TO_OOBE'
        if (-not $Machine.SkipRearm) {
            $Machine.License.LicenseStatus, $Machine.License.GracePeriodRemaining = 2, (10 * 1440)
            Save-Change 'rearm'
        }
    }
    Save-Change "run $(Split-Path -Leaf $FilePath)"
    [Diagnostics.Process]::Start('true')
}
