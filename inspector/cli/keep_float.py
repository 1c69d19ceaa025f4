"""`inspector keep-float`."""

import json
import math
from argparse import ArgumentParser, Namespace

from inspector.cli.check import terminal_progress
from inspector.cli.flags import add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.workspace.engine.keep_float import keep_float


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, files="+")
    parser.add_argument("--min-snr", type=float, required=True, metavar="DB", help="the ratio to reach")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> int:
    opened = Opened(request_from(arguments))
    with terminal_progress() as opened.progress:
        opened.run_to_step()
        found = keep_float(opened, arguments.min_snr, opened.progress)
    opened.tell_notices()
    ratios = {name: ratio if math.isfinite(ratio := getattr(found, name)) else None for name in ("snr", "snr_before")}
    print(json.dumps({"layers": found.layers, **ratios, "usage": found.usage}) if arguments.json else found)
    return 0
