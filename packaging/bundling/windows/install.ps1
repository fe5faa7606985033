# UNTESTED: this has not been run on Windows.
# Install affreview for this user: a Start menu entry and its file types.
# With -Remove, take those away again. Workspaces, models and settings are left alone.
param([switch]$Remove)
$ErrorActionPreference = 'Stop'

$app = Join-Path $env:LOCALAPPDATA 'Programs\affreview'
$window = Join-Path $app 'affreview-window.exe'
$shortcut = Join-Path ([Environment]::GetFolderPath('Programs')) 'affreview.lnk'
$classes = 'HKCU:\Software\Classes'
$types = @{ affreview = 'affreview workspace'; affpack = 'affreview review pack' }

function Remove-IfThere($path) {
    if (Test-Path -LiteralPath $path) { Remove-Item -LiteralPath $path -Recurse -Force }
}

if ($Remove) {
    foreach ($suffix in $types.Keys) {
        Remove-IfThere "$classes\.$suffix"
        Remove-IfThere "$classes\affreview.$suffix"
    }
    Remove-IfThere $shortcut
    Remove-IfThere $app
    Write-Output 'affreview is removed. Workspaces, models and settings are still there.'
    exit
}

if ($PSScriptRoot -ne $app) {
    Remove-IfThere $app
    New-Item -ItemType Directory -Force (Split-Path $app) | Out-Null
    Copy-Item -LiteralPath $PSScriptRoot -Destination $app -Recurse
}

$link = (New-Object -ComObject WScript.Shell).CreateShortcut($shortcut)
$link.TargetPath = $window
$link.Save()

foreach ($suffix in $types.Keys) {
    $type = "$classes\affreview.$suffix"
    New-Item -Force "$classes\.$suffix" -Value "affreview.$suffix" | Out-Null
    New-Item -Force $type -Value $types[$suffix] | Out-Null
    New-Item -Force "$type\DefaultIcon" -Value "`"$window`",0" | Out-Null
    New-Item -Force "$type\shell\open\command" -Value "`"$window`" `"%1`"" | Out-Null
}

Write-Output 'affreview is in the Start menu, and opens workspaces and review packs.'
Write-Output "The command is $(Join-Path $app 'affreview.exe')."
