# Moves a domain user's file to where they cannot read it, reads that back and
# prints its owner. Vars: Path, and Accounts as DOMAIN\name.
param([pscustomobject]$Vars)

[object]$file = Get-Item -Force -LiteralPath $Vars.Path -ErrorAction SilentlyContinue
if (-not $file) { return 'unfit there is no such file' }
if ($file.PSIsContainer -or $file.LinkType) { return 'unfit it is not an ordinary file' }
for ([object]$folder = $file.Directory; $folder; $folder = $folder.Parent) {
    if ($folder.Attributes -band [IO.FileAttributes]::ReparsePoint) { return "unfit the path leads through a link; give the file's own" }
}
[string]$owner = (Get-Acl -LiteralPath $file.FullName).Owner
if ($Vars.Accounts -notcontains $owner) { return 'unfit it belongs to the system, not to a domain user' }

[string]$keep = Join-Path (Join-Path $StateFolder 'quarantine') ([guid]::NewGuid())
$null = New-Item -Force -ItemType Directory -Path $keep
[string]$kept = Join-Path $keep 'file'
try {
    [IO.File]::Move($file.FullName, $kept)
} catch [IO.IOException] {
    return 'unfit a process holds it open, or it has just gone'
}
# A moved file keeps its owner and its permissions.
Invoke-Native icacls.exe $kept, '/setowner', '*S-1-5-32-544'
Invoke-Native icacls.exe $kept, '/reset'
Invoke-Native icacls.exe $kept, '/inheritance:r', '/grant:r', '*S-1-5-32-544:F'
if (-not (Test-Path -LiteralPath $kept)) { throw 'the file is not in the quarantine' }
"owner $owner"
