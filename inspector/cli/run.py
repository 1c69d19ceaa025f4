"""`inspector run`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from inspector.cli.flags import add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.formats.outputs import output_arrays, write_outputs
from inspector.ir.tensor import format_sizes
from inspector.runtime import running
from inspector.runtime.runnable import require_runnable


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.npz", help="where to save the results")


def run(arguments: Namespace) -> int:
    request = request_from(arguments)
    opened = Opened(request)
    opened.run_to_step()
    # What cannot run at all is said before inputs are asked for.
    require_runnable(opened.program, opened.request.settings.executor)
    inputs = opened.inputs()
    result = running.run(opened.program, inputs.values, opened.request.settings)
    if arguments.output:
        write_outputs(result, arguments.output)
    opened.tell_notices()
    print(f"Inputs: {inputs.description}")
    for message in result.messages:
        print(message)
    for name, array in output_arrays(result).items():
        if name.startswith("output"):
            first = np.array2string(array.reshape(-1), precision=5, threshold=6, edgeitems=3, max_line_width=200)
            print(f"{name}: {array.dtype} {format_sizes(array.shape)} {first}")
    if arguments.output:
        print(f"Wrote {arguments.output}")
    return 0
