# PyInstaller's part of the recipe. building.py runs it, and names llama.cpp's folder and the icon.
# The parts for Windows and macOS are UNTESTED.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, copy_metadata

from bundling import contents
from bundling.entry import APP_ID
from bundling.places import CHECKOUT, PROJECT, RECIPE

llama, icon = map(Path, sys.argv[1:])

found = Analysis(
    [RECIPE / "entry.py"],
    pathex=[CHECKOUT, RECIPE.parent],
    hookspath=[RECIPE / "hooks"],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    hiddenimports=[*contents.modules(), "bundling.probe"],
    excludes=contents.excluded(),
    datas=[
        *contents.data(),
        *collect_data_files("py3langid"),
        *collect_data_files("spellchecker", includes=["**/en.json.gz"]),
        # For `affreview doctor` and `--version`.
        *(each for name in ("affreview", "llama-cpp-python", "duckdb", "PySide6-Essentials")
          for each in copy_metadata(name)),
    ],
    # llama_cpp finds its libraries beside its own files. The installed ones suit one processor.
    binaries=[(file, "llama_cpp/lib") for file in sorted(llama.iterdir()) if file.suffix],
)
modules = PYZ(found.pure)


def wanted(entries):
    for name, source, kind in entries:
        if (llama / name).is_file():
            # PyInstaller copies these again, as dependencies, and each copy would keep its own
            # list of devices.
            if sys.platform != "win32":
                yield name, f"llama_cpp/lib/{name}", "SYMLINK"
        elif not (contents.is_the_users_own(name) or contents.UNWANTED.search(name)):
            yield name, source, kind


def program(name, console):
    return EXE(
        modules,
        found.scripts,
        [("X utf8", None, "OPTION")],
        name=name,
        console=console,
        exclude_binaries=True,
        icon=None if sys.platform == "linux" else str(icon),
    )


programs = [program("affreview", console=sys.platform != "darwin")]
if sys.platform == "win32":  # where a program has a console or has none
    programs.append(program("affreview-window", console=False))
folder = COLLECT(*programs, list(wanted(found.binaries + found.datas)), name="affreview")

if sys.platform == "darwin":
    types = {"affreview": "affreview workspace", "affpack": "affreview review pack"}
    BUNDLE(
        folder,
        name="affreview.app",
        icon=str(icon),
        bundle_identifier=APP_ID,
        version=PROJECT["version"],
        info_plist={
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": name,
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": [f"{APP_ID}.{suffix}"],
                }
                for suffix, name in types.items()
            ],
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": f"{APP_ID}.{suffix}",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {"public.filename-extension": [suffix]},
                }
                for suffix in types
            ],
        },
    )
