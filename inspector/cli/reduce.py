"""`inspector reduce`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from inspector.cli.check import add_judging_flags, check_options, opened_with_steps, terminal_progress
from inspector.cli.flags import add_shared_flags
from inspector.errors import counted
from inspector.ir.printer import print_graph
from inspector.workspace.engine.graphs import check_graphs
from inspector.workspace.recordings.saving import is_script, save_reproducer


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, files="+")
    add_judging_flags(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="where to save the reproducer; a name that ends in .py gives a PyTorch script",
    )


def run(arguments: Namespace) -> int:
    with terminal_progress() as progress:
        opened, checked = check_graphs(opened_with_steps(arguments, progress), check_options(arguments), progress)
        reduction = save_reproducer(opened, progress, checked.report, arguments.output)
    opened.tell_notices()
    blame = reduction.blame
    print(f"Reduced {counted(reduction.operators_before, 'operator')} to {reduction.operators:,}:\n")
    print(print_graph(reduction.recording.journal.program.graph))
    print(f"After step {blame.step} of {blame.pass_name} it is {blame.evidence.verdict}: {blame.reason}")
    command = "python" if is_script(arguments.output) else "inspector check"
    print(f"Wrote {arguments.output}; `{command} {arguments.output}` shows the failure again.")
    return 0
