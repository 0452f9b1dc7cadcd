# Resets a user's password on this controller, and reads that back. Vars: User, Password.
param([pscustomobject]$Vars)

[hashtable]$PSDefaultParameterValues = @{ '*-AD*:Server' = 'localhost' }
[long]$before = (Get-ADUser -Identity $Vars.User -Properties pwdLastSet).pwdLastSet
Set-ADAccountPassword -Identity $Vars.User -Reset -NewPassword (ConvertTo-Secret $Vars.Password)
# A ticket-granting ticket outlives a password, but not its account's expiry.
Set-ADAccountExpiration -Identity $Vars.User -DateTime ([datetime]::new(1970, 1, 2))
if ((Get-ADUser -Identity $Vars.User -Properties pwdLastSet).pwdLastSet -eq $before) {
    throw 'the directory still has the old password'
}
