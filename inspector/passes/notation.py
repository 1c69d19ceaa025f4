"""A pipeline as a value, and the notation in which people write one.

`inline,cse+dce,-peephole,dce@3,unroll-loops{max-trips=8}` inlines, repeats `cse` and `dce` to a fixed point, has
`peephole` switched off, makes the first three steps of `dce`, and gives `unroll-loops` an option.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from inspector.errors import InspectorError

_CALL = re.compile(r"(-?)([^{}]+?)(?:\{([^{}]*)\})?(?:@([1-9][0-9]{0,8}))?")


@dataclass(frozen=True)
class PassCall:
    """One use of a pass, or of a named pipeline."""

    name: str
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The words given for each option. A flag that is only named has none."""
    steps: int | None = None
    """It ends after this many rewrites."""
    is_on: bool = True

    def with_option(self, name: str, *words: str) -> PassCall:
        return replace(self, options={**self.options, name: words})

    def __str__(self) -> str:
        options = " ".join(_spell_option(name, words) for name, words in self.options.items())
        return "".join(("" if self.is_on else "-", self.name, options and f"{{{options}}}", self._limit))

    @property
    def _limit(self) -> str:
        return f"@{self.steps}" if self.steps else ""


@dataclass(frozen=True)
class FixedPoint:
    """Calls that run in turn until nothing changes."""

    calls: tuple[PassCall, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.calls)) + ("+" if len(self.calls) == 1 else "")


Stage = PassCall | FixedPoint
Stages = tuple[Stage, ...]


def parse_pipeline(texts: Iterable[str]) -> Stages:
    """Each text is a stage, or several with commas between them."""
    stages: list[Stage] = []
    for text in (part for listed in texts for part in _split(listed, ",")):
        calls = tuple(map(_parse_call, _split(text, "+")))
        if not calls:
            raise InspectorError(f"{text!r} names no pass")
        stages.append(calls[0] if _split(text, "+") == [text] else FixedPoint(calls))
    return tuple(stages)


def spell(stages: Iterable[Stage]) -> tuple[str, ...]:
    return tuple(map(str, stages))


def calls_in(stages: Iterable[Stage]) -> Iterator[PassCall]:
    for stage in stages:
        yield from stage.calls if isinstance(stage, FixedPoint) else (stage,)


def map_calls(stages: Iterable[Stage], change: Callable[[PassCall], PassCall | None]) -> Stages:
    """The stages with each call changed, and without those for which `change` gives None."""
    changed: list[Stage] = []
    for stage in stages:
        if calls := tuple(filter(None, map(change, calls_in([stage])))):
            changed.append(FixedPoint(calls) if isinstance(stage, FixedPoint) else calls[0])
    return tuple(changed)


def switched_on(stages: Iterable[Stage]) -> Stages:
    return map_calls(stages, lambda call: call if call.is_on else None)


def _split(text: str, separator: str) -> list[str]:
    """Separators between braces belong to an option."""
    parts = re.findall(rf"(?:\{{[^}}]*\}}?|[^{{{separator}])+", text)
    return [part.strip() for part in parts if part.strip()]


def _parse_call(text: str) -> PassCall:
    if not (found := _CALL.fullmatch(text)):
        raise InspectorError(f"cannot read the pass {text!r}; options are written as name{{option=value other=a|b}}")
    off, name, options, steps = found.groups()
    given = (each.partition("=") for each in re.split(r"[\s,]+", re.sub(r"\s*([=|])\s*", r"\1", options or "")) if each)
    words = {option: tuple(map(unquote, value.split("|"))) if equals else () for option, equals, value in given}
    return PassCall(name.strip(), words, int(steps) if steps else None, not off)


def _spell_option(name: str, words: Sequence[str]) -> str:
    return f"{name}={'|'.join(quote(word, safe='*:/') for word in words)}" if words else name
