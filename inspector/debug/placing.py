"""Where in the user's model a step or a fault is: module paths and a source line."""

from collections.abc import Iterable
from pathlib import PureWindowsPath

from inspector.debug.graph_diff.contents import OPERANDS
from inspector.ir.copying import flatten
from inspector.ir.graph import Origin
from inspector.ir.journal import Journal


def origins_of_step(journal: Journal, number: int) -> list[Origin]:
    """Of the operators that a step looked at, removed or made. Those that it only rewired count if there are none."""
    step = journal.step(number)
    added, changed, removed = step.touched()
    subject = set() if step.subject is None else {step.subject}
    for groups in ((subject, number - 1), (removed, number - 1), (added, number)), ((changed, number),):
        if found := [origin for ids, position in groups for origin in _origins(journal, ids, position)]:
            return found
    return []


def _origins(journal: Journal, ids: Iterable[int], position: int) -> list[Origin]:
    if not (wanted := set(ids)):
        return []
    with journal.visiting(position):
        # Flattening counts each path from the model's root.
        nodes = flatten(journal.program).nodes.items()
        return [node.origin for site, node in nodes if site[-1] in wanted and node.kind not in OPERANDS]


def modules_of(origins: Iterable[Origin]) -> list[str]:
    return list(dict.fromkeys(origin.scope for origin in origins if origin.scope))


def source_of(origins: Iterable[Origin]) -> str | None:
    """The first line that is known, as `model.py:12`."""
    source = next((origin.source for origin in origins if origin.source), None)
    return f"{PureWindowsPath(source.file).name}:{source.line}" if source else None


def described(modules: list[str], source: str | None, most: int = 3) -> str:
    """`in layers.7.mlp at model.py:12`, or as much of that as is known."""
    names = ", ".join(modules[:most]) + (f" and {len(modules) - most:,} more" if len(modules) > most else "")
    return " ".join(f"{word} {place}" for word, place in (("in", names), ("at", source)) if place)
