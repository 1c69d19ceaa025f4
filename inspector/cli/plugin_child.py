"""The process in which a command with plugins runs. Its arguments are its parent's id, a folder, and the command."""

import shutil
import sys
from functools import partial
from pathlib import Path

from inspector.cli.main import main
from inspector.cli.supervising import as_child
from inspector.workspace.plugins import watching

if __name__ == "__main__":
    parent, folder, *argv = sys.argv[1:]
    watching.begin(Path(folder))
    sys.exit(as_child(partial(main, argv), int(parent), partial(shutil.rmtree, folder, ignore_errors=True)))
