"""`inspector render`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from inspector.cli.display import qt_libraries
from inspector.cli.flags import add_shared_flags, request_from
from inspector.cli.opening import Opened


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .png, .svg, .dot or .json")


def run(arguments: Namespace) -> int:
    request = request_from(arguments)
    opened = Opened(request)
    opened.run_passes(request.passes, to_the_end=True)
    with qt_libraries():
        from inspector.ui.pictures import render

        render(opened.program, arguments.output, len(opened.journal.steps))
    opened.tell_notices()
    print(f"Wrote {arguments.output}")
    return 0
