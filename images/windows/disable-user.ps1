# Disables a user on this controller, and reads that back. Vars: User.
param([pscustomobject]$Vars)

[hashtable]$PSDefaultParameterValues = @{ '*-AD*:Server' = 'localhost' }
Disable-ADAccount -Identity $Vars.User
if ((Get-ADUser -Identity $Vars.User).Enabled) { throw 'the directory shows the account as enabled' }
