"""`inspector render`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from inspector.cli.display import qt_libraries
from inspector.cli.flags import add_overlay_flag, add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.workspace.overlays.annotations import annotate


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    add_overlay_flag(parser)
    parser.add_argument("--theme", choices=("light", "dark"), default="light", help="for .png, .svg and .dot")
    parser.add_argument("--slide", action="store_true", help="draw the step under its title, at 1920 by 1080 pixels")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .png, .svg, .dot or .json")


def run(arguments: Namespace) -> int:
    request = request_from(arguments)
    opened = Opened(request)
    opened.run_to_step(to_the_end=True)
    overlay, labels = None, None
    if arguments.output.suffix.lower() != ".json":
        insight = annotate(opened, lambda progress: None, opened.journal.position)
        overlay, labels = insight.overlay, insight.labels
    with qt_libraries():
        from inspector.ui.export.pictures import Shown, framing_of, render, write_slide

        step = opened.step if request.step else None
        if arguments.slide:
            shown = Shown(arguments.theme, overlay, labels or {}, opened.step)
            write_slide(opened.journal, arguments.output, shown, framing_of(opened))
        else:
            render(opened.program, arguments.output, len(opened.journal.steps), overlay, labels, step, arguments.theme)
    opened.tell_notices()
    print(f"Wrote {arguments.output}")
    return 0
