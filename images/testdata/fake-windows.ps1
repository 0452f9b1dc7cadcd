# Stands in for the Windows cmdlets that the role scripts call, so that PowerShell
# on Linux can run them. It is this project's reading of their documentation.
#
# The machine and the directory are JSON files, and each change is a line in a log.
[hashtable]$global:Machine = Get-Content -Raw $env:FAKE_MACHINE | ConvertFrom-Json -AsHashtable
[hashtable]$global:Directory = Get-Content -Raw $env:FAKE_DIRECTORY | ConvertFrom-Json -AsHashtable
$env:COMPUTERNAME = $Machine.Name.ToUpper()
[string]$global:Root = 'DC=corp,DC=test'

function Save-Change {
    param([string]$What)
    Add-Content $env:FAKE_LOG $What
    $Machine | ConvertTo-Json -Depth 5 | Set-Content $env:FAKE_MACHINE
    $Directory | ConvertTo-Json -Depth 5 | Set-Content $env:FAKE_DIRECTORY
}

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
function Get-CimInstance { [pscustomobject]@{ DomainRole = $Machine.Role; Domain = $Machine.Domain; PartOfDomain = [bool]$Machine.Domain } }
function Get-NetAdapter { 0, 1 | ForEach-Object { [pscustomobject]@{ ifIndex = $_; MacAddress = "02-00-00-00-AB-0$_" } } }
function Get-NetIPAddress { if ($Machine.Address) { [pscustomobject]$Machine.Address } }
function Get-NetRoute { if ($Machine.Route) { [pscustomobject]$Machine.Route } }
function Remove-NetIPAddress { process { Save-Change 'remove address' } }
function Remove-NetRoute { process { Save-Change 'remove route' } }
function Get-Service { [pscustomobject]@{ Status = 'Running' } }
function Get-DnsServerSetting { [pscustomobject]@{ ListeningIPAddress = @() } }
function Resolve-DnsName { $Directory.Count -gt 0 }
function Install-WindowsFeature { [pscustomobject]@{ RestartNeeded = 'No' } }
function Test-ComputerSecureChannel { $Directory.Contains("CN=$($Machine.Name),CN=Computers,$Root") }
function Set-Date { param([datetime]$Date) Save-Change "clock $($Date.ToUniversalTime().ToString('yyyy-MM-dd'))" }
function Set-LocalUser { param([securestring]$Password) $Machine.Password = Get-Plain $Password }
function Rename-Computer { param([string]$NewName) $Machine.Name = $NewName; Save-Change "rename $NewName" }
function New-ItemProperty { param([string]$Name, [int]$Value) $Machine[$Name] = $Value; Save-Change "set $Name" }
function Get-Process { $Machine.Processes | Where-Object { $_ } | ForEach-Object { [pscustomobject]$_ } }
function Write-VolumeCache { param([Parameter(Mandatory)][char]$DriveLetter) Save-Change "flush $DriveLetter" }

function Get-Volume {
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
    $Machine.Role, $Machine.Domain = 5, $DomainName
    $Directory.Clear()
    $Directory["CN=Administrator,CN=Users,$Root"] = @{ objectClass = 'user'; sAMAccountName = 'Administrator'; password = $Machine.Password }
    Save-Change "forest $DomainName $DomainNetbiosName"
    [pscustomobject]@{ Status = 'Success' }
}

function Install-ADDSDomainController {
    param([string]$DomainName, [pscredential]$Credential)
    Assert-Credential $Credential
    $Machine.Role, $Machine.Domain = 4, $DomainName
    Save-Change "replica $DomainName"
    [pscustomobject]@{ Status = 'Success' }
}

function Add-Computer {
    param([string]$DomainName, [pscredential]$Credential)
    Assert-Credential $Credential
    if ($Machine.Domain) { throw 'It is already in that domain.' }
    $Machine.Role, $Machine.Domain = 1, $DomainName
    Add-Entry "CN=$($Machine.Name),CN=Computers,$Root" @{ objectClass = 'computer'; sAMAccountName = "$($Machine.Name)$" }
}

function Invoke-CimMethod {
    $Machine.Role, $Machine.Domain = 0, ''
    Save-Change 'leave'
    [pscustomobject]@{ ReturnValue = 0 }
}

# The directory.
function Get-ADDomain { [pscustomobject]@{ DistinguishedName = $Root; DomainSID = 'S-1-5-21-1' } }
function Get-ADRootDSE { [pscustomobject]@{ configurationNamingContext = "CN=Configuration,$Root" } }
function Find-Entry { param([string]$Name) @($Directory.Values | Where-Object { $_.sAMAccountName -eq $Name })[0] }
function Get-ADUser { param([string]$Identity) [pscustomobject](Find-Entry $Identity) }
function Remove-ADObject { param([string]$Identity) $Directory.Remove($Identity); Save-Change "remove $Identity" }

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

function Set-ADUser { param([string]$Identity, [string]$DisplayName) if ($DisplayName) { Save-Change "display $Identity $DisplayName" } }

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
