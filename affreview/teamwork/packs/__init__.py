"""Review packs: conversations sent to a colleague, and the work that comes back."""

from affreview.errors import AffreviewError

SUFFIX = ".affpack"


class PackError(AffreviewError):
    """A pack could not be made, opened or merged."""


class PassphraseError(PackError):
    """The pack is intact, but the passphrase is wrong."""
