"""The dumps of a log as the passes of a journal."""

from inspector.debug.graph_diff.lineage import STAGE_RULE
from inspector.debug.graph_diff.stages import add_stage
from inspector.errors import CannotRunError, InspectorError
from inspector.formats.logs import Log
from inspector.ir.journal import Journal, Refusal
from inspector.ir.types import ClassType
from inspector.passes.driver import Listener


def add_dumps(journal: Journal, log: Log, listen: Listener | None = None) -> None:
    """One pass a dump. It has no step if the graph is as it was, or if the dump cannot be read, which it then says."""
    shown = log.dumps[0].text
    for dump in log.dumps:
        stage, refusal = None, None
        try:
            if dump.text != shown:
                stage, shown = dump.program(), dump.text
        except InspectorError as error:
            refusal = Refusal(STAGE_RULE, f"dump {dump.number}", f"It cannot be read: {error}.", None, journal.position)
        # The executor writes down the shapes that it met, behind guards, so they are not held against other inputs.
        add_stage(journal, dump.title, stage, listen, provisional=True)
        if refusal:
            journal.passes[-1].refusals.append(refusal)
            if listen:
                listen(refusal)


def first_without_calls(log: Log) -> str | None:
    """The entry from which a log can be run, if that is not its start: it lacks the code that early dumps call."""
    if any(isinstance(argument.type, ClassType) for argument in log.program.arguments):
        raise CannotRunError("a log has no weights, so a module's cannot be run; check the model with -p torch:freeze")
    dump = next((dump for dump in log.dumps if "prim::Call" not in dump.text), log.dumps[0])
    return None if dump is log.dumps[0] else str(dump.number)
