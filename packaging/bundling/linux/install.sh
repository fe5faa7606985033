#!/bin/sh
# Install affreview for this user: a menu entry, its file types and the command.
# With --remove, take those away again. Workspaces, models and settings are left alone.
set -eu

here=$(cd "$(dirname "$0")" && pwd -P)
app=$HOME/.local/opt/affreview
command=$HOME/.local/bin/affreview
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/affreview.desktop
type=$data/mime/packages/affreview.xml
icon=$data/icons/hicolor/scalable/apps/affreview.svg

refresh() {
    if command -v update-mime-database >/dev/null; then update-mime-database "$data/mime"; fi
    if command -v update-desktop-database >/dev/null; then
        update-desktop-database -q "$data/applications"
    fi
}

case ${1-} in
"") ;;
--remove)
    if [ "$(readlink "$command")" = "$app/affreview" ]; then rm "$command"; fi
    rm -rf "$app" "$entry" "$type" "$icon"
    if [ -d "${type%/*}" ]; then refresh; fi
    echo "affreview is removed. Workspaces, models and settings are still there."
    exit
    ;;
*)
    echo "Usage: install.sh [--remove]" >&2
    exit 2
    ;;
esac

mkdir -p "${app%/*}" "${command%/*}" "${entry%/*}" "${type%/*}" "${icon%/*}"
# An earlier version stays in place until the copy is whole.
rm -rf "$app.new"
cp -RP "$here" "$app.new"
rm -rf "$app"
mv "$app.new" "$app"

# A desktop entry's quoting: escapes for its shell-like words, then for its strings.
quoted=$(printf %s "$app/affreview" | sed -e 's/["`$\\]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
{
    grep -v '^Exec=' "$app/affreview.desktop"
    printf 'Exec="%s" --from-desktop %%f\n' "$quoted"
} >"$entry"
cp "$app/affreview.xml" "$type"
cp "$app/affreview.svg" "$icon"
refresh

echo "affreview is in the applications menu, and opens workspaces and review packs."
if [ -e "$command" ] && [ "$(readlink "$command")" != "$app/affreview" ]; then
    echo "$command is another program, and was left alone. This one is $app/affreview."
else
    ln -sf "$app/affreview" "$command"
    echo "The command is $command."
fi
echo "To remove it: $app/install.sh --remove"
