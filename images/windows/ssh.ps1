# Gives labctl its own account, and has sshd log where each logon came from. It takes no Vars.
param([pscustomobject]$Vars)

Exit-IfRebootOwed

# sshd lets the controller's key in as any administrator. A domain controller has
# no local accounts, so directory.ps1 looks after the account there.
if ((Get-CimInstance Win32_ComputerSystem).DomainRole -lt 4) {
    if (-not (Get-LocalUser | Where-Object Name -EQ $OwnAccount)) {
        $null = New-LocalUser -Name $OwnAccount -Password (New-UnknownPassword) -PasswordNeverExpires -AccountNeverExpires
    }
    try {
        # The group goes by its SID, as its name depends on the language.
        Add-LocalGroupMember -SID S-1-5-32-544 -Member $OwnAccount
    } catch {
        if ($_.FullyQualifiedErrorId -notlike 'MemberExists*') { throw }
    }
}

# The Security log gives an SSH logon no source address. Only this channel has it.
Invoke-Native wevtutil.exe 'set-log', 'OpenSSH/Operational', '/enabled:true'

# The facility LOCAL0 sends sshd's log to a file in place of the channel, and the levels below INFO leave logons out.
[string]$config = Join-Path $env:ProgramData 'ssh/sshd_config'
[string[]]$lines = Get-Content -Encoding UTF8 -LiteralPath $config
[string]$silencing = '^\s*(SyslogFacility[\s=]+"?LOCAL0|LogLevel[\s=]+"?(QUIET|FATAL|ERROR))'
if ($lines -match $silencing) {
    # sshd reads its settings when it starts, and this script runs inside it.
    Request-Reboot
    [IO.File]::WriteAllLines($config, [string[]]($lines -replace $silencing, '# $0'))
    Exit-IfRebootOwed
}
