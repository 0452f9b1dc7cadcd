# What the role scripts share. They are written for Windows PowerShell 5.1.

[string]$StateFolder = Join-Path $env:ProgramData 'labctl'
[string]$RebootNote = Join-Path $StateFolder 'reboot-owed'
# Only objects with this description are removed when the range file drops them.
[string]$Ours = 'Declared in the range file'
# labctl logs on as this account once it exists. Defenders do not see what it does.
[string]$OwnAccount = 'labctl'

# Notes that a reboot is owed. Call it before the change that needs one, so
# that a run which is cut off in between still reboots.
function Request-Reboot {
    $null = New-Item -Force -ItemType File -Path $RebootNote
}

# Has labctl reboot the guest and run the script again, if a reboot is owed.
function Exit-IfRebootOwed {
    if (Test-Path -LiteralPath $RebootNote) { exit 75 }
}

# Tries until Condition is true without an error, and otherwise throws the last reason.
function Wait-Until {
    param([string]$What, [int]$Tries, [scriptblock]$Condition)
    [string]$reason = 'it did not happen in time'
    for ([int]$try = 1; $try -le $Tries; $try++) {
        try {
            if (& $Condition) { return }
        } catch {
            $reason = $_.Exception.Message
        }
        if ($try -lt $Tries) { Start-Sleep -Seconds 2 }
    }
    throw "${What}: $reason"
}

# Runs a program and returns its output. If it fails, the error has its output but not its arguments.
function Read-Native {
    [OutputType([string])]
    param([string]$Program, [string[]]$Arguments)
    # Otherwise a line on standard error would count as a failure.
    $ErrorActionPreference = 'Continue'
    $null = Get-Command $Program -ErrorAction Stop
    [string]$said = (& $Program @Arguments 2>&1 | ForEach-Object { "$_" }) -join "`n"
    if ($LASTEXITCODE -ne 0) { throw "$Program ended with status ${LASTEXITCODE}: $said" }
    $said
}

function Invoke-Native {
    param([string]$Program, [string[]]$Arguments)
    $null = Read-Native $Program $Arguments
}

# Waits until a controller accepts this member's machine password.
# Test-ComputerSecureChannel cannot tell: it repeats the last result, and a snapshot restores that too.
function Wait-DomainTrust {
    param([string]$Domain, [int]$Tries)
    Wait-Until 'domain trust' $Tries {
        # nltest succeeds even when the trust is broken. The answer is in its two "Status = 0 0x0" lines.
        [string]$said = Read-Native nltest.exe "/sc_verify:$Domain"
        if ([regex]::Matches($said, '= 0 0x0\b').Count -ne 2) { throw $said }
        $true
    }
}

function ConvertTo-Secret {
    [OutputType([securestring])]
    param([string]$Text)
    ConvertTo-SecureString -String $Text -AsPlainText -Force
}

# Returns a password for an account that logs on by key alone.
function New-UnknownPassword {
    [OutputType([securestring])]
    param()
    ConvertTo-Secret "Z-9x$([guid]::NewGuid())"
}

function Get-DomainCredential {
    [OutputType([pscredential])]
    param([pscustomobject]$Vars)
    [pscredential]::new("Administrator@$($Vars.Domain)", (ConvertTo-Secret $Vars.Password))
}

function Set-Dword {
    param([string]$Key, [string]$Name, [int]$Value)
    $null = New-ItemProperty -Force -Path "HKLM:\SYSTEM\CurrentControlSet\$Key" -Name $Name -PropertyType DWord -Value $Value
}

function Get-MarkerPath {
    [OutputType([string])]
    param([string]$Marker)
    Join-Path $StateFolder "marker-$Marker"
}
