# Ends a domain user's process, reads that back and prints its owner. Vars: Id, and Accounts as DOMAIN\name.
param([pscustomobject]$Vars)

function Find-Process { Get-Process -IncludeUserName | Where-Object Id -EQ $Vars.Id }

[object]$process = Find-Process
if (-not $process) { return 'unfit there is no such process' }
if ($Vars.Accounts -notcontains $process.UserName) { return 'unfit it belongs to the system, not to a domain user' }
Stop-Process -Id $Vars.Id -Force -ErrorAction SilentlyContinue
Wait-Until "ending the process $($Vars.Id)" 10 { -not (Find-Process) }
"owner $($process.UserName)"
