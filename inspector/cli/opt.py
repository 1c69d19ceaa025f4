"""`inspector opt`."""

from argparse import ArgumentParser, Namespace

from inspector.cli.flags import add_save_flag, add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.ir.journal import Journal, Status
from inspector.ir.printer import print_graph


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    add_save_flag(parser)
    parser.add_argument("--locations", action="store_true", help="print each node's source location")
    parser.add_argument("--explain", action="store_true", help="print each rewrite and refusal first, as comments")


def run(arguments: Namespace) -> int:
    opened = Opened(request_from(arguments))
    opened.run_to_step()
    if arguments.save:
        opened.save(arguments.save, opened.journal.position)
    opened.tell_notices()
    if arguments.explain:
        _explain(opened.journal)
    print(print_graph(opened.program.graph, arguments.locations), end="")
    return 0


def _explain(journal: Journal) -> None:
    def comment(mark: str, title: str, reason: str) -> None:
        print(f"#  {mark:>8}  {' '.join(f'{title}: {reason}'.split())}")

    for pass_run in journal.passes:
        if pass_run.start > journal.position:
            return
        print(f"# {pass_run.name}")
        for number in range(pass_run.start + 1, min(pass_run.end, journal.position) + 1):
            step = journal.step(number)
            status = "" if step.status is Status.APPLIED else f"({step.status.value}) "
            comment(str(number), status + step.title, step.reason)
        for refusal in pass_run.refusals:
            comment("declined", refusal.title, refusal.reason)
