"""What is known of the live nodes behind a change, as hints for cutting it into rewrites."""

from collections.abc import Callable, Mapping
from typing import Any

from inspector.bridge.fx.entries import Entry
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.watch import Note, Watch
from inspector.bridge.operators import overload_of
from inspector.bridge.stages import source_of
from inspector.debug.graph_diff.splitting import Hint

Decompositions = Mapping[Any, Callable[..., Any]]


def hints_for(
    follower: Follower, watch: Watch | None, rule: str, decompositions: Decompositions | None = None
) -> dict[int, Hint]:
    """For the follower's last step. A retraced node and all that it became are one rewrite, named after it."""
    update, notes = follower.last, watch.notes if watch else {}
    assert update is not None
    hints: dict[int, Hint] = {}
    places = {node: index for index, node in enumerate(update.earlier)}
    for node, entry in update.earlier.items():
        if node in notes:
            hints.update(dict.fromkeys(entry.nodes, _noted(notes[node])))
    for node, entry in update.read.items():
        source, is_retraced = update.predecessors.get(node, (node, False))
        before = update.earlier.get(source)
        if is_retraced and before:
            hint = _retraced(before, places[source], rule, decompositions)
        elif note := notes.get(node) or notes.get(source):
            hint = _noted(note)
        else:
            continue
        hints.update(dict.fromkeys((*entry.nodes, *(before.nodes if before else ())), hint))
    return hints


def _noted(note: Note) -> Hint:
    return Hint(note.order, note.stack[0].name, note.stack[0].source) if note.stack else Hint(note.order)


def _retraced(before: Entry, order: int, rule: str, decompositions: Decompositions | None) -> Hint:
    overload = overload_of(before.target)
    name = overload._schema.name if overload else getattr(before.target, "__name__", str(before.target))
    if decompositions is None:
        return Hint(order, f"{rule}: {name}", None, before)
    return Hint(order, f"decompose {name}", source_of(decompositions.get(overload)), before)
