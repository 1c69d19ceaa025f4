"""The overlay of the user's own numbers: which values each key names, and the ranges that the colours stand for."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from inspector.errors import counted
from inspector.ir.graph import Site
from inspector.layout.wording import holds_tensor, shortened
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone

if TYPE_CHECKING:
    from inspector.workspace.engine.analysis_cache import Look

TITLE = "Your numbers"
_LEVELS, _WIDE_RATIO, _MOST_NAMED = 6, 100, 4
_NOT_FINITE = Swatch("not finite", Tone.ERROR)


def by_own_numbers(look: Look, anchor: Site | None) -> Overlay:
    """A value takes the number of its name, else of the nearest module around it, else of its operator."""
    numbers = look.work.request.numbers
    if numbers is None:
        return Overlay(TITLE, note="Choose a file with View › Colour by › Numbers from a file.")
    candidates = {site: list(_names(look, site)) for site, _ in look.values()}
    known = {name for names in candidates.values() for name in names}
    meanings = {key: next((name for name in _readings(key) if name in known), None) for key in numbers.by_key}
    amounts = {name: numbers.by_key[key] for key, name in meanings.items() if name}
    chosen = {site: next((name for name in names if name in amounts), None) for site, names in candidates.items()}

    scale = Scale([amounts[name] for name in set(chosen.values()) if name])
    marks = {name: scale.mark(amounts[name]) for name in set(chosen.values()) if name}
    overlay = Overlay(numbers.title, scale.swatches[::-1], {site: marks[name] for site, name in chosen.items() if name})
    overlay.legend += [_NOT_FINITE] * any(mark.swatch is _NOT_FINITE for mark in marks.values())
    overlay.note = _unmatched([key for key, name in meanings.items() if name is None], len(meanings))
    return overlay


def _names(look: Look, site: Site) -> Iterator[tuple[str, str]]:
    """All that a value answers to, the most specific first."""
    own, value = look.work.program.values[site[-1]], look.survey.flat.values[site]
    yield "value", own.name
    if value.node.kind in ("prim::Constant", "prim::GetAttr", "prim::Param"):
        return
    if holds_tensor(value.type) and value.node.origin.scope:
        paths = accumulate(value.node.origin.scope.split("."), lambda outer, name: f"{outer}.{name}")
        yield from (("module", path) for path in reversed(list(paths)))
    yield "operator", value.node.kind


def _readings(key: str) -> list[tuple[str, str]]:
    """What a key may mean. Only the first that the program has counts."""
    if key.startswith("%"):
        return [("value", key[1:])]
    if "::" in key:
        return [("operator", key)]
    return [("module", key.removeprefix("self.")), ("value", key), ("operator", f"aten::{key}")]


class Scale:
    """Equal ranges; or equal ratios, if the numbers are not negative and span orders of magnitude."""

    def __init__(self, amounts: Collection[float]) -> None:
        finite = sorted({amount for amount in amounts if math.isfinite(amount)})
        self._limits: list[float] = []
        self.swatches = [Swatch(_text(amount), Tone.SCALE, _LEVELS // 2) for amount in finite[:1]]
        if len(finite) < 2:
            return
        low, high, least = finite[0], finite[-1], finite[0] or finite[1]
        shares = [level / _LEVELS for level in range(1, _LEVELS)]
        if least > 0 and high / least > _WIDE_RATIO:
            self._limits = [least ** (1 - share) * high**share for share in shares]
        else:
            self._limits = [low * (1 - share) + high * share for share in shares]
        ranges = enumerate(pairwise([low, *self._limits, high]))
        self.swatches = [Swatch(f"{_text(a)} to {_text(b)}", Tone.SCALE, level) for level, (a, b) in ranges]

    def mark(self, amount: float) -> Mark:
        swatch = self.swatches[bisect_right(self._limits, amount)] if math.isfinite(amount) else _NOT_FINITE
        return Mark(swatch, _text(amount), amount=amount)


def _text(amount: float) -> str:
    return f"{amount:,.0f}" if 1000 <= abs(amount) < 1e7 else f"{amount:.3g}"


def _unmatched(keys: list[str], total: int) -> str:
    if not keys:
        return ""
    named = ", ".join([*map(shortened, keys[:_MOST_NAMED]), *["…"] * (len(keys) > _MOST_NAMED)])
    hint = " A key is a value's name, a module's path or an operator." if len(keys) == total else ""
    return f"No match here for {len(keys):,} of {counted(total, 'key')}: {named}.{hint}".replace("….", "…")
