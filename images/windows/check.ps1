# Prints the time, checks the guest, and prints its account and licence as JSON.
# Vars: Marker, Probe, Controller, Domain (empty outside one).
param([pscustomobject]$Vars)

[Console]::Out.WriteLine([DateTimeOffset]::UtcNow.ToUnixTimeMilliseconds())
Invoke-Native cmd.exe '/d', '/c', 'rem', $Vars.Probe

[string]$marker = Get-MarkerPath $Vars.Marker
if (Test-Path -LiteralPath $marker) { throw "marker: $marker outlived the revert" }

# After a cold start, a controller's services come up minutes later than SSH.
if ($Vars.Controller) {
    foreach ($name in 'NTDS', 'Kdc', 'DNS', 'Netlogon', 'ADWS') {
        Wait-Until "services: $name is not running" 90 { (Get-Service -Name $name).Status -eq 'Running' }
    }
    Wait-Until 'domain trust' 90 { Get-ADDomain -Server localhost }
} elseif ($Vars.Domain) {
    Wait-DomainTrust $Vars.Domain 90
}

# The ID is that of Windows itself, and only the installed edition has a key.
# A licensing service that does not answer is no reason to fail a revert.
[object]$license = Get-CimInstance SoftwareLicensingProduct -Property Description, LicenseStatus, GracePeriodRemaining -ErrorAction SilentlyContinue `
    -Filter "ApplicationID='55c92734-d682-4d71-983e-d6ec3f16059f' AND PartialProductKey IS NOT NULL" |
    Select-Object -First 1 Description, LicenseStatus, GracePeriodRemaining
[Console]::Out.WriteLine((ConvertTo-Json -Compress @{ Account = $env:USERNAME; License = $license }))
