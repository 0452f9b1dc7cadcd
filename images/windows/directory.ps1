# Makes the directory match the range file. Vars: Domain (its domain block), Passwords.
param([pscustomobject]$Vars)

[hashtable]$PSDefaultParameterValues = @{ '*-AD*:Server' = 'localhost' }
[string]$root = (Get-ADDomain).DistinguishedName

# Account names hold none of the characters that are special in a filter or a DN.
function Find-Account {
    param([string]$Class, [string]$Name)
    Get-ADObject -LDAPFilter "(&(objectClass=$Class)(sAMAccountName=$Name))" -Properties member
}

# Returns the DN of an OU such as Staff/Finance, which it makes if need be.
function Initialize-Container {
    [OutputType([string])]
    param([string]$Path)
    if (-not $Path) { return "CN=Users,$root" }
    [string]$dn = $root
    foreach ($name in $Path.Split('/')) {
        if (-not (Get-ADObject -LDAPFilter "(ou=$name)" -SearchBase $dn -SearchScope OneLevel)) {
            New-ADOrganizationalUnit -Name $name -Path $dn -Description $Ours -ProtectedFromAccidentalDeletion $false
        }
        $dn = "OU=$name,$dn"
    }
    $dn
}

# The password never expires, however old the snapshot.
function Set-Password {
    param([string]$Name)
    Set-ADAccountPassword -Identity $Name -Reset -NewPassword (ConvertTo-Secret $Vars.Passwords.$Name)
    Set-ADUser -Identity $Name -Enabled $true -PasswordNeverExpires $true
}

function Initialize-User {
    [OutputType([string])]
    param([pscustomobject]$User)
    [string]$container = Initialize-Container $User.ou
    [string]$dn = "CN=$($User.name),$container"
    [object]$existing = Find-Account user $User.name
    if (-not $existing) {
        New-ADUser -Name $User.name -SamAccountName $User.name -UserPrincipalName "$($User.name)@$($Vars.Domain.name)" -Path $container -Description $Ours
    } elseif ($existing.DistinguishedName -ne $dn) {
        Move-ADObject -Identity $existing.DistinguishedName -TargetPath $container
    }
    Set-Password $User.name
    Set-ADUser -Identity $User.name -DisplayName $(if ($User.full_name) { $User.full_name } else { $User.name })
    $dn
}

# Sets which of the declared users are in a group. Other members stay.
function Initialize-Group {
    [OutputType([string])]
    param([string]$Name, [hashtable]$Users)
    if (-not (Find-Account group $Name)) {
        New-ADGroup -Name $Name -SamAccountName $Name -GroupScope Global -Path "CN=Users,$root" -Description $Ours
    }
    [object]$group = Find-Account group $Name
    # Every user's primary group lists no one.
    if ($Name -eq 'Domain Users') { return $group.DistinguishedName }
    foreach ($dn in $Users.Keys) {
        [bool]$wanted = $Users[$dn].groups -contains $Name
        if ($wanted -and $group.member -notcontains $dn) {
            Add-ADGroupMember -Identity $group.DistinguishedName -Members $dn
        } elseif (-not $wanted -and $group.member -contains $dn) {
            Remove-ADGroupMember -Identity $group.DistinguishedName -Members $dn -Confirm:$false
        }
    }
    $group.DistinguishedName
}

function Remove-Dropped {
    param([string[]]$Kept)
    [string[]]$found = @(Get-ADObject -LDAPFilter "(description=$Ours)" | ForEach-Object DistinguishedName)
    foreach ($dn in $found | Sort-Object Length -Descending) {
        if ($Kept -notcontains $dn -and -not (Get-ADObject -LDAPFilter '(objectClass=*)' -SearchBase $dn -SearchScope OneLevel)) {
            Remove-ADObject -Identity $dn -Confirm:$false
        }
    }
}

# Promotion has made labctl's local account the domain's, unless the forest is older than the account.
# Every controller logs labctl on as this one, and only Domain Admins may remove a controller's traces.
function Initialize-OwnAccount {
    if (-not (Find-Account user $OwnAccount)) {
        New-ADUser -Name $OwnAccount -SamAccountName $OwnAccount -Path "CN=Users,$root" -AccountPassword (New-UnknownPassword)
    }
    Set-ADUser -Identity $OwnAccount -Enabled $true -PasswordNeverExpires $true
    [string]$dn = (Find-Account user $OwnAccount).DistinguishedName
    [object]$admins = Get-ADGroup -Identity "$((Get-ADDomain).DomainSID)-512" -Properties member
    if ($admins.member -notcontains $dn) { Add-ADGroupMember -Identity $admins.DistinguishedName -Members $dn }
}

Initialize-OwnAccount
Set-Password administrator
[string[]]$containers = @(foreach ($path in $Vars.Domain.ous) { Initialize-Container $path })
[hashtable]$declared = @{}
foreach ($user in $Vars.Domain.users) { $declared[(Initialize-User $user)] = $user }
[string[]]$groups = @(foreach ($name in $Vars.Domain.groups) { Initialize-Group $name $declared })
Remove-Dropped ($containers + $groups + @($declared.Keys))
