# Joins the domain. Vars: Domain, FirstDC, Password.
param([pscustomobject]$Vars)

Exit-IfRebootOwed
[pscredential]$administrator = Get-DomainCredential $Vars
[object]$computer = Get-CimInstance Win32_ComputerSystem

Wait-Until "finding a controller of $($Vars.Domain)" 150 {
    Clear-DnsClientCache
    Resolve-DnsName -Type SRV -Name "_ldap._tcp.dc._msdcs.$($Vars.Domain)"
}

function Test-Trust {
    [OutputType([bool])]
    param()
    try {
        Wait-DomainTrust $Vars.Domain 30
        return $true
    } catch {
        return $false
    }
}

if ($computer.PartOfDomain) {
    if ($computer.Domain -eq $Vars.Domain -and (Test-Trust)) { return }
    # The domain is another one, or was made again. Option 0 leaves it without asking a controller.
    Request-Reboot
    [object]$left = Invoke-CimMethod -InputObject $computer -MethodName UnjoinDomainOrWorkgroup -Arguments @{ FUnjoinOptions = [uint32]0 }
    if ($left.ReturnValue -ne 0) { throw "leaving $($computer.Domain) failed with the error $($left.ReturnValue)" }
    Exit-IfRebootOwed
}

Request-Reboot
Wait-Until "joining $($Vars.Domain)" 30 {
    Add-Computer -DomainName $Vars.Domain -Server $Vars.FirstDC -Credential $administrator -Force
    $true
}
Exit-IfRebootOwed
