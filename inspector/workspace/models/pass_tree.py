"""A journal as the tree that the pass list shows. A row's children are made when it is first opened."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from itertools import groupby

from inspector.errors import counted
from inspector.ir.journal import Journal, Refusal, Status
from inspector.workspace.engine.navigation import is_notable
from inspector.workspace.engine.refusals import Refusals

# Fewer trivial steps than the first are listed as they are, and no group has more rows than the second.
_SMALLEST_GROUP, _LARGEST_GROUP = 4, 200


class Kind(Enum):
    START = auto()
    PHASE = auto()
    IDLE = auto()
    """The passes that did nothing, together."""
    PASS = auto()
    GROUP = auto()
    STEP = auto()
    DECLINED = auto()


@dataclass(eq=False)
class Row:
    """One line of the pass list."""

    kind: Kind
    text: str
    note: str = ""
    """A few characters at the right edge: a count, or a step's number."""
    hint: str = ""
    positions: range = range(0)
    """The positions that it stands for. Choosing it goes to the last."""
    failed: bool = False
    declined: int = 0
    """How many refusals there are under it."""
    stage: int | None = None
    """For a pass, its index in the journal."""
    refusal: Refusal | None = None
    fill: Callable[[], Iterable[Row]] | None = None
    parent: Row | None = None
    place: int = 0

    @cached_property
    def children(self) -> list[Row]:
        rows = list(self.fill()) if self.fill else []
        for place, row in enumerate(rows):
            row.parent, row.place = self, place
        return rows

    @property
    def path(self) -> tuple[int, ...]:
        return (*self.parent.path, self.place) if self.parent else ()

    def trail(self, position: int) -> Iterator[Row]:
        """The rows under this one that stand for a position, outermost first."""
        row = next((child for child in self.children if position in child.positions), None)
        if row:
            yield row
            yield from row.trail(position)


def outline(journal: Journal, refusals: Refusals | None = None) -> Row:
    loaded = Row(Kind.START, "As loaded", hint="The program before any rewrite", positions=range(1))
    refusals = refusals or Refusals(journal)
    rows, loose = [loaded], list[Row]()
    for phase, stages in groupby(range(len(journal.passes)), lambda stage: journal.passes[stage].phase):
        passes = [_pass_row(journal, stage, refusals.by_stage.get(stage, [])) for stage in stages]
        if phase:
            rows.append(_phase_row(phase, passes))
        else:
            rows += [row for row in passes if row.fill]
            loose += passes
    return Row(Kind.GROUP, "", fill=lambda: [*rows, *_idle_row(loose)])


def _phase_row(name: str, passes: list[Row]) -> Row:
    numbers = range(passes[0].positions.start, passes[-1].positions.stop)
    hint = f"The phase {name}: {counted(len(passes), 'pass', 'passes')}, {counted(len(numbers), 'rewrite')}"
    row = Row(Kind.PHASE, name, f"{len(numbers):,}" if numbers else "–", hint, numbers)
    row.failed, row.declined = any(each.failed for each in passes), sum(each.declined for each in passes)
    row.fill = lambda: [*(each for each in passes if each.fill), *_idle_row(passes)]
    return row


def _idle_row(passes: list[Row]) -> Iterator[Row]:
    """A pass that did nothing in several rounds of a loop is listed once."""
    if idle := list({row.text: row for row in passes if not row.fill}.values()):
        hint = ", ".join(row.text for row in idle[:_LARGEST_GROUP])
        yield Row(Kind.IDLE, f"{counted(len(idle), 'pass', 'passes')} did nothing", hint=hint, fill=lambda: idle)


def _pass_row(journal: Journal, stage: int, refusals: Sequence[Refusal]) -> Row:
    run = journal.passes[stage]
    numbers = range(run.start + 1, run.end + 1)
    failures = sum(step.status is Status.FAILED for step in journal.steps[run.start : run.end])
    parts = [counted(len(numbers), "rewrite"), *([f"{failures:,} failed"] if failures else [])]
    hint = f"{run.name}: {', '.join(parts)}, {len(refusals):,} declined"
    fill = partial(_inside_pass, journal, numbers, refusals) if numbers or refusals else None
    note = f"{len(numbers):,}" if numbers else ""
    return Row(Kind.PASS, run.name, note, hint, numbers, bool(failures), len(refusals), stage, fill=fill)


def _inside_pass(journal: Journal, numbers: range, refusals: Sequence[Refusal]) -> Iterator[Row]:
    """The refusals come first, or one would be lost behind fifty steps."""
    for first in range(0, len(refusals), _LARGEST_GROUP):
        some = refusals[first : first + _LARGEST_GROUP]
        hint = "Candidates that the pass looked at and left alone"
        yield Row(Kind.DECLINED, f"{len(some)} declined", hint=hint, fill=partial(_refusal_rows, some))
    for notable, members in groupby(numbers, lambda number: is_notable(journal.step(number))):
        run = list(members)
        for first in range(run[0], run[-1] + 1, _LARGEST_GROUP):
            chunk = range(first, min(first + _LARGEST_GROUP, run[-1] + 1))
            if len(chunk) < _SMALLEST_GROUP or chunk == numbers or (notable and len(run) <= _LARGEST_GROUP):
                yield from _step_rows(journal, chunk)
            else:
                yield _group_row(journal, chunk)


def _group_row(journal: Journal, numbers: range) -> Row:
    steps = [journal.step(number) for number in numbers]
    rules = Counter(step.rule.replace("_", " ") for step in steps)
    text = f"{len(numbers)} × {next(iter(rules))}" if len(rules) == 1 else counted(len(numbers), "small step")
    hint = ", ".join(f"{count} × {rule}" for rule, count in rules.most_common())
    failed = any(step.status is Status.FAILED for step in steps)
    return Row(Kind.GROUP, text, str(numbers[-1]), hint, numbers, failed, fill=partial(_step_rows, journal, numbers))


def _step_rows(journal: Journal, numbers: range) -> Iterator[Row]:
    """Titles read `what · where`. The list is narrow, so a what that all of them share is left out."""
    steps = {number: journal.step(number) for number in numbers}
    is_uniform = len(steps) > 1 and len({step.title.partition(" · ")[0] for step in steps.values()}) == 1
    for number, step in steps.items():
        text = (is_uniform and step.title.partition(" · ")[2]) or step.title
        text = text if step.status is Status.APPLIED else f"{step.status.value}: {text}"
        hint, failed = f"{step.title}\n{step.reason}", step.status is Status.FAILED
        yield Row(Kind.STEP, text, str(number), hint, range(number, number + 1), failed)


def _refusal_rows(refusals: Sequence[Refusal]) -> Iterator[Row]:
    for refusal in refusals:
        yield Row(Kind.DECLINED, refusal.title, hint=f"{refusal.title}\n{refusal.reason}", refusal=refusal)
