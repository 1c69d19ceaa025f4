"""Where in the user's model a step or a fault is: module paths and a source line."""

from collections.abc import Iterable
from pathlib import PureWindowsPath

from inspector.debug.graph_diff.contents import OPERANDS
from inspector.ir.copying import flatten
from inspector.ir.graph import Origin
from inspector.ir.journal import Journal


def origins_of_step(journal: Journal, number: int, with_rewired: bool = False) -> list[Origin]:
    """Of the operators that a step looked at, removed or made; and if there are none, of those that it rewired.

    It moves the journal.
    """
    step = journal.step(number)
    added, changed, removed = step.touched()
    subject = set() if step.subject is None else {step.subject}
    found = [
        *_origins(journal, subject, number - 1),
        *_origins(journal, removed, number - 1),
        *_origins(journal, added, number),
    ]
    return found + _origins(journal, changed, number) if with_rewired or not found else found


def _origins(journal: Journal, ids: Iterable[int], position: int) -> list[Origin]:
    if not (wanted := set(ids)):
        return []
    journal.seek(position)
    # Flattening counts each path from the model's root.
    nodes = flatten(journal.program).nodes.items()
    return [node.origin for site, node in nodes if site[-1] in wanted and node.kind not in OPERANDS]


def modules_of(origins: Iterable[Origin]) -> list[str]:
    return list(dict.fromkeys(origin.scope for origin in origins if origin.scope))


def source_of(origins: Iterable[Origin]) -> str | None:
    """The first line that is known, as `model.py:12`. The user's own come before PyTorch's and generated code."""
    sources = [(PureWindowsPath(origin.source.file), origin.source.line) for origin in origins if origin.source]
    sources.sort(key=lambda source: ("__torch__" in source[0].parts, "torch" in source[0].parts))
    return f"{sources[0][0].name}:{sources[0][1]}" if sources else None


def described(modules: list[str], source: str | None, most: int = 3) -> str:
    """`in layers.7.mlp at model.py:12`, or as much of that as is known."""
    names = ", ".join(modules[:most]) + (f" and {len(modules) - most:,} more" if len(modules) > most else "")
    return " ".join(f"{word} {place}" for word, place in (("in", names), ("at", source)) if place)
