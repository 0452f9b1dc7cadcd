# Activates evaluation media, which otherwise shut down every hour. Other media are left to their owner.
. "$((Get-Volume -FileSystemLabel LABCTL).DriveLetter):\build.ps1"

if ($env:ACTIVATE -eq 'false' -or -not (Get-Evaluation)) { return }

[string]$reason = 'it is still not licensed'
for ([int]$try = 1; $try -le 6 -and (Get-Evaluation).LicenseStatus -ne 1; $try++) {
    try {
        $null = Invoke-CimMethod -InputObject (Get-Evaluation) -MethodName Activate
        $null = Invoke-CimMethod -InputObject (Get-CimInstance SoftwareLicensingService) -MethodName RefreshLicenseStatus
    } catch {
        # The licensing service's errors often have a code and no text.
        $reason = "$($_.FullyQualifiedErrorId) $($_.Exception.Message)"
        Start-Sleep -Seconds 20
    }
}
[object]$license = Get-Evaluation
if ($license.LicenseStatus -ne 1) {
    throw "activating Windows: $reason. The build's bridge must reach the internet. To build without it, set activate: false in packer_vars."
}
"Windows is activated for $([math]::Floor($license.GracePeriodRemaining / 1440)) days."
