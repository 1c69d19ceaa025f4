"""A plugin's overlays: its words become categories, and its numbers a scale."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Real
from pathlib import Path

from inspector.ir.graph import Site, Value
from inspector.ir.types import TensorType
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.request import Request
from inspector.workspace.overlays.colouring import OVERLAYS, Colouring
from inspector.workspace.overlays.marking import finished
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone
from inspector.workspace.overlays.user_numbers import Scale
from inspector.workspace.plugins.declaring import Declared
from inspector.workspace.plugins.facades import facade
from inspector.workspace.plugins.guarding import guarded, place_of
from inspector.workspace.plugins.loading import load_plugin
from inspector.workspace.plugins.watching import PluginError

_MOST_LISTED, _LONGEST_WORD = 8, 24


def overlays(plugins: Sequence[Path]) -> dict[str, Colouring]:
    """Ours, and then theirs."""
    found = dict(OVERLAYS)
    for plugin in map(load_plugin, plugins):
        for each in plugin.of_kind("overlay"):
            if each.name in found:
                raise PluginError(f"{plugin.path.name}: there is already an overlay called {each.name}; rename it")
            found[each.name] = Colouring(_title(each), each.summary, partial(_make, each, plugin.seconds))
    return found


def colouring_for(request: Request) -> Colouring:
    name = request.overlay or ""
    known = OVERLAYS if name in OVERLAYS else overlays(request.plugins)
    if name not in known:
        raise PluginError(f"there is no overlay called {name!r}; choose from {', '.join(known)}")
    return known[name]


def _title(declared: Declared) -> str:
    return declared.name.replace("-", " ").capitalize()


def _make(declared: Declared, seconds: float, look: Look, anchor: Site | None) -> Overlay:
    facts = {value: look.survey.shapes.of(value) for _, value in look.values()}
    sizes = {value: fact.sizes if isinstance(fact, TensorType) else None for value, fact in facts.items()}
    with guarded(place_of(declared, seconds)):
        answers = {value: declared(facade(value), sizes[value]) for value in sizes}
        marks = _marks({value: answer for value, answer in answers.items() if answer is not None})
    overlay = finished(Overlay(_title(declared)), look, marks)
    if len(overlay.legend) > _MOST_LISTED:
        overlay.note = f"And {len(overlay.legend) - _MOST_LISTED:,} more."
        del overlay.legend[_MOST_LISTED:]
    return overlay


def _marks(answers: dict[Value, object]) -> dict[Value, Mark]:
    amounts = {
        value: float(answer)
        for value, answer in answers.items()
        if isinstance(answer, Real) and not isinstance(answer, bool) and math.isfinite(answer)
    }
    scale, marks, words = Scale(amounts.values()), {}, dict[str, int]()
    for value, answer in answers.items():
        if value in amounts:
            marks[value] = scale.mark(amounts[value])
        else:
            word = str(answer)[:_LONGEST_WORD]
            marks[value] = Mark(Swatch(word, Tone.CATEGORY, words.setdefault(word, len(words))), word)
    return marks
