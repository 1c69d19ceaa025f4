"""The `inspector` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`."""

import argparse
import atexit
import gc
import importlib
import io
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from inspector.cli import supervising
from inspector.cli.status import status_of
from inspector.errors import InspectorError

COMMANDS = {
    "opt": "Print the entry graph after the passes.",
    "run": "Run the program after the passes, and save its results.",
    "analyze": "Report devices, shapes, alias sets and overlap.",
    "check": "Compare eager with optimized, and name the first bad step.",
    "render": "Draw the graph as .png, .svg, .dot or .json.",
    "reduce": "Shrink a program on which check fails.",
    "keep-float": "Find the fewest layers to keep in float for a quantized model to reach a ratio.",
    "record": "Run a script, and save what torch.compile does in it.",
    "fuzz": "Try the passes on variants of the program, and save each distinct failure.",
    "list": "List passes, pipelines, faults, overlays, operators, examples and lessons.",
}
_MODULES = {"list": "listing", "keep-float": "keep_float"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InspectorError(f"{message} (see `{self.prog} --help`)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"Pass Inspector {version('pass-inspector')}")
        parser.exit()


def start() -> int:
    """The entry point of a new process. `record` is not forked, as the user's script must run as it would alone."""
    if sys.platform == "linux" and sys.argv[1:2] != ["record"]:
        return supervising.in_fork(main)
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    # Graphs are many small objects that live long, so frequent collections would only walk them again and again.
    gc.set_threshold(100_000, 20, 100)
    # Nor need it look through them all as the process ends.
    atexit.register(gc.freeze)
    sys.stderr = sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # What goes to a file must read back the same, whatever the locale.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    return status_of(partial(_dispatch, list(sys.argv[1:] if argv is None else argv)))


def _dispatch(argv: list[str]) -> int:
    if argv and argv[0] in COMMANDS:
        name = argv.pop(0)
        if sys.stdout is None:
            raise InspectorError("standard output is closed; send it to the null device if it is not wanted")
        parser = _Parser(prog=f"inspector {name}", description=COMMANDS[name], allow_abbrev=False)
    else:
        name = "window"
        listed = "\n".join(f"  inspector {command:8}  {summary}" for command, summary in COMMANDS.items())
        parser = _Parser(
            prog="inspector",
            description="Open a program in the window and step through its passes.",
            epilog=f"commands:\n{listed}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    command = importlib.import_module(f"inspector.cli.{_MODULES.get(name, name)}")
    command.add_arguments(parser)
    # All that follows a script's name is the script's own, flags too.
    arguments = parser.parse_args(argv) if name == "record" else parser.parse_intermixed_args(argv)
    if name != "window" and getattr(arguments, "plugins", None):
        from inspector.workspace.plugins.watching import is_watched

        if not is_watched():
            return supervising.with_plugins([name, *argv])
    status: int = command.run(arguments)
    return status
