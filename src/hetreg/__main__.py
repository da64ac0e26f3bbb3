"""`python -m hetreg` is the `hetreg` command."""

import sys

from hetreg.cli import main

if __name__ == "__main__":
    sys.exit(main())
