"""The device overlay. While `propagate-device` is being stepped, it shows what that pass knows so far."""

from collections.abc import Iterable

from inspector.analysis.device_facts import NOWHERE, Certainty, Whereabouts
from inspector.analysis.device_walk import DevicesSoFar, tensors_of
from inspector.analysis.devices import Devices
from inspector.ir.graph import Site, Value
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone, legend_of

_USUAL_DEVICES = ("cpu", "cuda", "cuda:0", "cuda:1", "mkldnn", "meta", "vulkan")
"""These keep their colours from one program to the next."""
_UNCERTAIN = {
    Certainty.UNKNOWN: Tone.UNKNOWN,
    Certainty.VARIES: Tone.WARNING,
    Certainty.LIKELY_CONFLICT: Tone.ERROR,
    Certainty.CONFLICT: Tone.ERROR,
}
_SIMULATED = "Devices are simulated."


def by_device(look: Look, anchor: Site | None) -> Overlay:
    if walk := look.devices_so_far:
        return _so_far(walk)
    return _coloured(look.survey.devices, look.values())


def _coloured(devices: Devices, values: Iterable[tuple[Site, Value]]) -> Overlay:
    overlay, by_fact, names = Overlay("Device", note=_SIMULATED), dict[Whereabouts, Mark](), list(_USUAL_DEVICES)
    for site, value in values:
        if (where := devices.of(value)) == NOWHERE:
            continue
        overlay.marks[site] = by_fact[where] = by_fact.get(where) or _mark(where, names)
        if devices.is_transfer(value.node) and (source := devices.transfer_source(value.node)):
            overlay.flags[site] = f"{devices.of(source)} → {where}"
    overlay.legend = legend_of(by_fact.values())
    return overlay


def _mark(where: Whereabouts, names: list[str]) -> Mark:
    if where.certainty in _UNCERTAIN:
        badge = _brief(where) + "?" * (where.certainty is Certainty.LIKELY_CONFLICT)
        return Mark(Swatch(where.certainty.value, _UNCERTAIN[where.certainty]), badge)
    names.extend({str(where)} - set(names))
    return Mark(Swatch(str(where), Tone.CATEGORY, names.index(str(where))), str(where))


def _brief(where: Whereabouts) -> str:
    return str(where).replace(" or ", " | ").replace(" against ", " ≠ ").replace("unknown", "?")


def _so_far(walk: DevicesSoFar) -> Overlay:
    overlay = _coloured(walk, [((value.id,), value) for value in walk.known])
    for site in overlay.marks.keys() & {(value.id,) for value in walk.provisional}:
        overlay.marks[site] = overlay.marks[site]._replace(hollow=True, note="Another sweep may change it.")
        overlay.hollow = "provisional"
    if any(value not in walk.known for node in walk.program.graph.walk(ends=True) for value in tensors_of(node)):
        overlay.dimmed = "not visited yet"
    if node := walk.at_work:
        merged = [value for value in node.outputs if value in walk.widened]
        subjects = merged or tensors_of(node)
        overlay.at_work = [(value.id,) for value in subjects]
        overlay.deciding = list(dict.fromkeys((source.id,) for value in subjects for source in walk.deciding(value)))
    overlay.captions = {(loop.id,): f"sweep {number}" for loop, number in walk.sweeps.items()}
    for value, brought in walk.widened.items():
        if value.node.parent in walk.sweeps:
            overlay.back_flags[value.id,] = f"↑ {_brief(brought)}"
            overlay.note = f"{brought} came back to {value!r}, so the loop is swept again."
    if not walk.known:
        overlay.note = "Take a step to see the devices spread."
    return overlay
