"""The number formats alone. The full distribution also has 35 MB of place and carrier names."""

from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("phonenumbers.data")
