"""`inspector [FILE ...]`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from inspector.cli.display import has_display, qt_libraries, why_qt_failed
from inspector.cli.flags import add_overlay_flag, add_shared_flags, request_from
from inspector.errors import InspectorError
from inspector.workspace.engine.examples import as_example
from inspector.workspace.worker.reading_ahead import ReadAhead


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, "*")
    add_overlay_flag(parser)
    parser.add_argument("--lesson", metavar="LESSON", help="start a lesson: its number, its name, or a .toml file")
    parser.add_argument("--screenshot", type=Path, metavar="OUT.png", help="save the window once it is drawn, and exit")


def run(arguments: Namespace) -> int:
    request = as_example(request_from(arguments))
    lesson = None
    if arguments.lesson:
        from inspector.workspace.lessons.reading import find_lesson

        lesson = find_lesson(arguments.lesson)
    if lesson and request.files:
        raise InspectorError("a lesson opens its own programs, so give either --lesson or a file")
    if not has_display():
        if not arguments.screenshot:
            raise InspectorError(
                "no window can open, as neither DISPLAY nor WAYLAND_DISPLAY is set. "
                "`inspector check`, `inspector render` and --screenshot need no display"
            )
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    ahead = ReadAhead.begin(request)
    with qt_libraries():
        from inspector.ui.startup import exit_in_place_of_abort, import_quickly

        import_quickly()
        from inspector.ui.app import run_window

    exit_in_place_of_abort(why_qt_failed)
    return run_window(request, arguments.screenshot, lesson, ahead)
