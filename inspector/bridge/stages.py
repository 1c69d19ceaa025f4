"""What a pass of PyTorch's made of the program, as steps of the journal."""

import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import isroutine, unwrap
from typing import Any
from weakref import WeakKeyDictionary

from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.contents import Contents, content_key
from inspector.debug.graph_diff.splitting import Hint, record_split
from inspector.debug.graph_diff.stages import adopt
from inspector.errors import InspectorError
from inspector.ir.graph import CALLS, SourceLocation
from inspector.ir.journal import Journal, Status, Step
from inspector.ir.program import Program
from inspector.ir.values import Object, walk
from inspector.passes.constant_propagation import propagate_constants
from inspector.passes.driver import Driver, Stop
from inspector.passes.freeze import freeze_flags
from inspector.passes.inline import inline


@dataclass
class Handover:
    """What one of PyTorch's passes leaves for the next on one journal: its live model, and the converted tensors."""

    exchange: Exchange = field(default_factory=Exchange)
    dialect: Any = None
    """How a graph that is made for an FX pass spells its calls, if not as ATen operators."""
    _live: Any = None
    _edits: object = None

    def leave(self, journal: Journal, live: Any) -> None:
        """Keep PyTorch's own form of the program, so that the next pass goes on with it and not with a copy."""
        self._live, self._edits = live, _last_edits(journal)

    def take(self, journal: Journal) -> Any:
        """What was left, unless the program has changed since."""
        live, self._live = self._live, None
        return live if self._edits is _last_edits(journal) else None


_HANDOVERS: WeakKeyDictionary[Journal, Handover] = WeakKeyDictionary()


def handover_of(journal: Journal) -> Handover:
    return _HANDOVERS.setdefault(journal, Handover())


def set_handover(journal: Journal, handover: Handover) -> None:
    _HANDOVERS[journal] = handover


def _last_edits(journal: Journal) -> object:
    return next((step.edits for step in reversed(journal.steps) if step.edits), None)


def has_calls(program: Program) -> bool:
    return any(node.kind in CALLS and program.callee(node) for node in program.graph.walk())


def inline_and_freeze(driver: Driver) -> None:
    """PyTorch's tracers see through calls and take flags such as `training` as they are, so we do likewise."""
    start = driver.journal.position
    if has_calls(driver.program):
        inline(driver)
        driver.refresh()
    freeze_flags(driver)
    if driver.journal.position > start:
        propagate_constants(driver)


def fingerprint(program: Program) -> Hashable:
    """Equal for two readings of one live model, unless something has changed it."""
    numbers, contents = {value: index for index, value in enumerate(program.values.values())}, Contents(program)
    nodes = [
        (node.kind, content_key(dict(node.attributes)), *map(numbers.get, node.inputs), *(v.type for v in node.outputs))
        for node in program.nodes.values()
    ]
    # An attribute counts only if the graph reads it, which can be told only without calls.
    slots = walk(program.root) if has_calls(program) else ()
    held = [content_key(value) for _, value in slots if not isinstance(value, Object)]
    return (*nodes, *held, *map(contents.key, numbers))


def record_stage(
    driver: Driver, stage: Program, function: Callable[..., Any] | None = None, by_module: bool = False
) -> bool:
    """Edit the program into `stage`, and say whether that stands. `function` is the code that made the stage.

    With `by_module`, all that changes in one module is one step.
    """
    if has_calls(driver.program):
        # Stages are matched without their calls, and our inliner keeps track of where each value went.
        inline(driver)
    whole = adopt(driver.program, stage, driver.pass_name)
    rule = getattr(function, "__name__", driver.pass_name)
    scopes = {id_: driver.program.nodes[id_].origin.scope for ids in whole.touched() for id_ in ids if by_module}
    hints = {id_: Hint(group=scope) for id_, scope in scopes.items() if scope}
    return record_split(driver, replace(whole, rule=rule, rule_source=source_of(function)), hints)


def source_of(function: Callable[..., Any] | None) -> SourceLocation | None:
    """Where a function, or the method that runs a pass object, is written."""
    function = getattr(function, "func", function)
    runs: Any = function and (getattr(function, "call", None) or function)
    code = runs and getattr(unwrap(runs if isroutine(runs) else runs.__call__), "__code__", None)
    return SourceLocation(code.co_filename, code.co_firstlineno) if code else None


@contextmanager
def failing_as_a_step(driver: Driver, function: Callable[..., Any] | None = None) -> Iterator[None]:
    """Whatever the pass raises becomes a failed step, and the program stays as it was."""
    try:
        yield
    except (InspectorError, Stop):
        raise
    except Exception as error:
        driver.record(failed_step(driver.pass_name, function, error))


def failed_step(name: str, function: Callable[..., Any] | None, error: Exception) -> Step:
    """Our own errors say that the pass left something which cannot be read."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("inspector."):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames, limit=-3)
    reason = f"{error}." if isinstance(error, InspectorError) else "".join(lines)
    return Step(name, name, reason.strip(), status=Status.FAILED, rule_source=source_of(function))
