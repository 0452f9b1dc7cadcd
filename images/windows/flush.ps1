# Writes the cache of each fixed drive to disk. It takes no Vars.
param([pscustomobject]$Vars)

Get-Volume | Where-Object { $_.DriveType -eq 'Fixed' -and $_.DriveLetter -and $_.FileSystem } |
    ForEach-Object { Write-VolumeCache -DriveLetter $_.DriveLetter }
