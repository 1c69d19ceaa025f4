"""Plugins for tests."""

import textwrap

from inspector.bundled import RESOURCES

EXAMPLE = (RESOURCES / "plugin.py").read_text()
WRONG = EXAMPLE.replace("x, factor + 1)", "x, factor)")
HANG, CRASH = "while True: pass", "import ctypes; ctypes.string_at(0)"


def write(folder, body, name="mine.py"):
    (folder / name).write_text("from inspector.plugin import *\n" + textwrap.dedent(body))
    return folder / name


def example_that(does, seconds=10):
    """The example, with a statement at the start of its rule."""
    return EXAMPLE.replace("    factor = ", f"    {does}\n    factor = ") + f"TIME_LIMIT = {seconds}\n"
