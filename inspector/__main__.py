"""`python -m inspector`."""

import sys

from inspector.cli.main import start

sys.exit(start())
