"""`inspector reduce`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from inspector.cli.check import add_judging_flags, check_request, terminal_progress
from inspector.cli.flags import add_shared_flags
from inspector.debug.reduction.reduce import reduce
from inspector.errors import counted
from inspector.formats.recording.file import write_recording
from inspector.ir.printer import print_graph
from inspector.workspace.engine.catalogue import catalogue


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    add_judging_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="where to save the reproducer")


def run(arguments: Namespace) -> int:
    with terminal_progress() as progress:
        checked = check_request(arguments, progress)
        known = catalogue(checked.opened.request.plugins)
        reduction = reduce(checked.journal, checked.report, checked.recipe, progress, known)
    write_recording(reduction.recording, arguments.output)
    checked.opened.tell_notices()
    blame = reduction.blame
    print(f"Reduced {counted(reduction.operators_before, 'operator')} to {reduction.operators:,}:\n")
    print(print_graph(reduction.recording.journal.program.graph))
    print(f"After step {blame.step} of {blame.pass_name} it is {blame.evidence.verdict}: {blame.reason}")
    print(f"Wrote {arguments.output}; `inspector check {arguments.output}` fails on it again.")
    return 0
