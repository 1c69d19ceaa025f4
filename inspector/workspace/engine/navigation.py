"""Where each way of stepping leads. Every function takes a journal and returns a position."""

import sys

from inspector.ir.edits import CreateNode
from inspector.ir.families import Family, family_of
from inspector.ir.graph import DELEGATE
from inspector.ir.journal import Journal, Status, Step


def is_notable(step: Step) -> bool:
    """Whether a step is worth a stop of its own, unlike the many that inline a call or merge two constants."""
    if step.formula or step.tensors or step.status is not Status.APPLIED:
        return True
    made = (edit.kind for edit in step.edits if isinstance(edit, CreateNode)) if step.inferred else ()
    return any(kind == DELEGATE or family_of(kind) in (Family.QUANTIZE, Family.DEQUANTIZE) for kind in made)


def start(journal: Journal) -> int:
    return 0


def end(journal: Journal) -> int:
    return len(journal.steps)


def beyond_end(journal: Journal) -> int:
    """For the end of a journal that may still grow."""
    return sys.maxsize


def next_step(journal: Journal) -> int:
    return min(journal.position + 1, end(journal))


def previous_step(journal: Journal) -> int:
    return max(journal.position - 1, 0)


def next_pass(journal: Journal) -> int:
    """The end of the pass on show, or of the next one that did something."""
    return next((run.end for run in journal.passes if run.end > journal.position), end(journal))


def previous_pass(journal: Journal) -> int:
    return next((run.end for run in reversed(journal.passes) if run.end < journal.position), 0)


def next_notable(journal: Journal) -> int:
    later = range(journal.position + 1, end(journal))
    return next((number for number in later if is_notable(journal.step(number))), end(journal))


def previous_notable(journal: Journal) -> int:
    earlier = range(journal.position - 1, 0, -1)
    return next((number for number in earlier if is_notable(journal.step(number))), 0)
