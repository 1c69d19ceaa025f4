"""Lowering patterns, which leave a node that calls a function of the code generator and means nothing to anyone else.

Such a node is shown as the operators that it matched, in a box of their own. The graph then still runs, and says what
the node is meant to compute. Whether it does, only the generated code can show.
"""

from dataclasses import dataclass, replace
from itertools import filterfalse

from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.snapshots import Camera, Ref, Snapshot, Statement

LOWERED = "inspector_lowered"
"""In a statement's `meta`, the name of the lowering pattern that took it."""


@dataclass
class _Lowering:
    name: str
    before: Snapshot
    matched: set[str]
    operands: tuple[str, ...]
    """Those that its node had at first."""
    result: str
    shown_for: object = None
    shown: Snapshot | None = None


class LoweringCamera(Camera):
    def __init__(self) -> None:
        super().__init__()
        self._lowerings: dict[str, _Lowering] = {}

    def developed(self, plain: Snapshot) -> Snapshot:
        for key in filterfalse(self.last.__contains__, plain):
            if found := hooks.lowered_by((statement := plain[key]).target):
                keys = list(map(self.key, found[1]))
                self._lowerings[key] = _Lowering(found[0], self.last, set(keys), statement.operands, keys[-1])
        if not self._lowerings:
            return plain
        shown: Snapshot = {}
        for key, statement in plain.items():
            if key in self._lowerings:
                shown |= _expanded(self._lowerings[key], key, statement, plain)
            else:
                shown[key] = statement
        return shown


def _expanded(lowering: _Lowering, key: str, node: Statement, plain: Snapshot) -> Snapshot:
    if lowering.shown and lowering.shown_for is node:
        outside = {operand for each in lowering.shown.values() for operand in each.operands} - lowering.shown.keys()
        if outside <= plain.keys():
            return lowering.shown
    operands, shown = dict(zip(lowering.operands, node.operands, strict=False)), Snapshot()

    def copied(ref: Ref) -> Ref:
        if ref.key in operands and ref.key != lowering.result:
            return Ref(operands[ref.key])
        # An operand that the pattern ignores may have been erased since, and is then kept inside.
        if ref.key in plain and ref.key not in lowering.matched:
            return ref
        own = key if ref.key == lowering.result else f"{key}:{ref.key}"
        if own not in shown:
            statement = lowering.before[ref.key].mapped(copied)
            shown[own] = replace(statement, meta={**statement.meta, LOWERED: lowering.name})
        return Ref(own)

    copied(Ref(lowering.result))
    lowering.shown_for, lowering.shown = node, shown
    return shown
