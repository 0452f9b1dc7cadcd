# What the build's scripts share. It lies on the CD, beside the installers.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

[string]$CD = $PSScriptRoot
[string]$Cloudbase = "$env:ProgramFiles\Cloudbase Solutions\Cloudbase-Init"

# Runs a program to its end. The status 3010 is a success that would like a reboot.
function Invoke-Program {
    param([string]$Path, [string]$Arguments)
    [Diagnostics.Process]$process = Start-Process -FilePath $Path -ArgumentList $Arguments -PassThru -NoNewWindow
    # Unless its handle is held, a process that has ended has no status.
    $null = $process.Handle
    $process.WaitForExit()
    if ($process.ExitCode -notin 0, 3010) { throw "$Path $Arguments ended with status $($process.ExitCode)" }
}

function Install-Msi {
    param([string]$Path, [string]$Properties)
    Invoke-Program msiexec.exe "/i `"$Path`" /qn /norestart /l*v $env:SystemRoot\Temp\labctl-$(Split-Path -Leaf $Path).log $Properties"
}

function Set-Policy {
    param([string]$Key, [string]$Name, [int]$Value)
    Invoke-Program reg.exe "add `"HKLM\$Key`" /v $Name /t REG_DWORD /d $Value /f"
}

# Returns the licence of Windows if it is an evaluation. Its LicenseStatus is 1 once it is activated.
function Get-Evaluation {
    Get-CimInstance SoftwareLicensingProduct -Filter "ApplicationID='55c92734-d682-4d71-983e-d6ec3f16059f' AND PartialProductKey IS NOT NULL" |
        Where-Object Description -Like '*TIMEBASED_EVAL*'
}
