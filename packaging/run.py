"""Set affreview up in this checkout's .venv, if that is not done yet, and run it.

    python3 packaging/run.py demo      open the demo
    python3 packaging/run.py test      run the tests; further arguments go to pytest
    python3 packaging/run.py setup     only set up
    python3 packaging/run.py ...       run `affreview ...`

This file has to parse on any Python, so that an old one gets to hear why it will not do.
"""

import sys

NEEDED = (3, 11)

if __name__ == "__main__":
    if sys.version_info < NEEDED:
        sys.exit(
            "affreview needs Python 3.11 or newer, and this is Python "
            + sys.version.split()[0]
            + ".\nInstall a newer one from https://www.python.org/downloads/ or your package "
            "manager, and run the command with it, as in: python3.12 packaging/run.py demo"
        )

    from bootstrap.main import main

    sys.exit(main(sys.argv[1:]))
