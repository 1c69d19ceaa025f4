"""A command with a plugin runs in a child process, so that a hang or a crash still ends in a result."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.workspace.plugins import watching


def is_needed() -> bool:
    return not watching.is_watched()


def supervise(argv: Sequence[str]) -> int:
    """After a death the command runs again. It then reports that piece of the plugin as failed, and does not run it."""
    with TemporaryDirectory(prefix="pass-inspector-") as name:
        folder, command = Path(name), [sys.executable, "-P", "-m", __name__, name, *argv]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        while True:
            known = {death.place.what for death in watching.deaths_in(folder)}
            status = subprocess.run(command, env=environment, check=False).returncode
            death = watching.autopsy(folder)
            if death is None and status < 0:
                raise InspectorError(f"the command was ended by signal {-status}, outside the plugin's code")
            if death is None:
                return status
            if death.place.what in known:
                raise death.error


if __name__ == "__main__":
    watching.begin(Path(sys.argv[1]))
    sys.exit(main(sys.argv[2:]))
