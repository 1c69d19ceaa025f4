"""The overlays: each turns an analysis into colours, badges and a legend."""

from collections.abc import Callable
from typing import NamedTuple

from inspector.analysis.device_facts import NOWHERE, Certainty, Whereabouts
from inspector.analysis.explanation import label
from inspector.analysis.overlap import Overlap, overlap_status, shares_memory
from inspector.errors import counted
from inspector.ir.graph import Site, Value
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.overlays.divergence import by_error, pair_at
from inspector.workspace.overlays.overlay import Link, Mark, Overlay, Swatch, Tone
from inspector.workspace.overlays.user_numbers import by_own_numbers

_USUAL_DEVICES = ["cpu", "vulkan", "cuda", "cuda:0", "cuda:1", "mkldnn", "meta"]
"""These keep their colours from one program to the next."""
_UNCERTAIN = {
    Certainty.UNKNOWN: Tone.UNKNOWN,
    Certainty.VARIES: Tone.WARNING,
    Certainty.LIKELY_CONFLICT: Tone.ERROR,
    Certainty.CONFLICT: Tone.ERROR,
}
_MOST_SETS_LISTED = 4
_OVERLAPS = {
    Overlap.NO: Swatch("no overlap", Tone.CATEGORY, 2),
    Overlap.PARTIAL: Swatch("partial", Tone.CATEGORY, 1),
    Overlap.FULL: Swatch("full", Tone.CATEGORY, 0),
    Overlap.TOO_HARD: Swatch("too hard for PyTorch", Tone.WARNING),
}
_CLASH = Swatch("planned into the same bytes", Tone.ERROR)


def finished(overlay: Overlay, look: Look, marks: dict[Value, Mark]) -> Overlay:
    overlay.marks = {site: marks[value] for site, value in look.values() if value in marks}
    overlay.legend = overlay.legend or sorted(
        {mark.swatch for mark in marks.values()}, key=lambda it: (list(Tone).index(it.tone), it.level, it.label)
    )
    return overlay


def by_device(look: Look, anchor: Site | None) -> Overlay:
    devices, names = look.survey.devices, list(_USUAL_DEVICES)

    def mark(where: Whereabouts) -> Mark:
        if where.certainty in _UNCERTAIN:
            swatch = Swatch(where.certainty.value, _UNCERTAIN[where.certainty])
            badge = str(where).replace(" or ", " | ").replace(" against ", " ≠ ").replace("unknown", "?")
            return Mark(swatch, badge, hollow=where.certainty is Certainty.LIKELY_CONFLICT)
        names.extend({str(where)} - set(names))
        return Mark(Swatch(str(where), Tone.CATEGORY, names.index(str(where))), str(where))

    found = {value: devices.of(value) for _, value in look.values()}
    by_fact = {where: mark(where) for where in dict.fromkeys(found.values()) if where != NOWHERE}
    overlay = Overlay("Device", note="Devices are simulated.")
    for site, value in look.values():
        if devices.is_transfer(value.node) and (source := devices.transfer_source(value.node)):
            overlay.flags[site] = f"{devices.of(source)} → {found[value]}"
    return finished(overlay, look, {value: by_fact[where] for value, where in found.items() if where in by_fact})


def _called(value: Value) -> str:
    """Its module, as names repeat in a model; else the name that the source gave it; else its operator."""
    name = value.name.partition(".")[0].lstrip("_")
    return value.node.origin.scope or (label(value.node) if not name or name.isdecimal() else name)


def by_alias_set(look: Look, anchor: Site | None) -> Overlay:
    sets, aliases = look.survey.alias_sets, look.survey.aliases
    marks, overlay = {}, Overlay("Alias set")
    for group in sets.sets:
        swatch = Swatch(f"{group.name}: {_called(group.values[0])}", Tone.CATEGORY, group.number)
        overlay.legend += [swatch] * (group.number < _MOST_SETS_LISTED)
        for value in group.values:
            is_certain = sets.is_certain(value)
            marks[value] = Mark(swatch, group.name + "?" * (not is_certain), hollow=not is_certain)
    for node, site in look.survey.sites.items():
        paths = (aliases.write_path(node, location) for location in aliases.written_by(node))
        owners = dict.fromkeys(path[-1].node for path in paths if path)
        text = "writes" if len(owners) == 1 else "may write"
        overlay.links += [Link(site, target, text) for target in look.sites(owners) if target != site]
    more = len(sets.sets) - _MOST_SETS_LISTED
    overlay.note = f"And {counted(more, 'more set')}. " * (more > 0) + (
        "A must alias the first of its set; A? may." if sets.sets else "No two values can share memory."
    )
    return finished(overlay, look, marks)


def by_overlap(look: Look, anchor: Site | None) -> Overlay:
    """Each tensor against the selected one or, with none selected, against its own node's inputs."""
    audit, overlay = look.audit, Overlay("Overlap", list(_OVERLAPS.values()))
    seen = {value: observed.footprint for value, observed in audit.observed.items()} if audit else {}
    if not seen:
        return Overlay("Overlap", note=f"It needs a run: {look.run_failure or 'there are no tensors'}.")
    assert audit is not None
    named, chosen = (
        next((pair for pair in look.outputs(anchor) if pair[1] in seen), (None, None)) if anchor else (None, None)
    )
    marks = {}
    for value, footprint in seen.items():
        other = seen[chosen] if chosen else audit.closest.get(value)
        status = overlap_status(footprint, other)[0] if other else Overlap.NO
        badge, is_shared = str(status), status is not Overlap.NO
        if other and status is Overlap.TOO_HARD:
            is_shared = shares_memory(footprint, other) is not False
            badge += ": shared" if is_shared else ": apart"
        marks[value] = Mark(_OVERLAPS[status], badge, hollow=not is_shared)
    if audit.clashing:
        overlay.legend.append(_CLASH)
        marks |= dict.fromkeys(audit.clashing, Mark(_CLASH, "clash"))
    overlay.title += f" with {named!r}" if named else " with own inputs"
    overlay.note = (
        "The run raised before its end."
        if look.run_failure
        else ""
        if named
        else "Select a tensor to compare all with it."
    )
    return finished(overlay, look, marks)


class Colouring(NamedTuple):
    title: str
    summary: str
    make: Callable[[Look, Site | None], Overlay]
    follows_selection: bool = False
    prepare: Callable[[Investigation, int], object] | None = None
    """Work that moves the journal, and so must be done before the analyses look at a position."""


OVERLAYS = {
    "device": Colouring("Device", "The device that each value is on, propagated from the inputs.", by_device),
    "alias": Colouring("Alias set", "Which values may share memory, and which nodes write to it.", by_alias_set),
    "overlap": Colouring("Overlap", "How tensors really overlap in a run.", by_overlap, follows_selection=True),
    "error": Colouring("Error", "How far each value is from the eager run's.", by_error, prepare=pair_at),
    "numbers": Colouring("Your numbers", "Your own numbers, from a JSON or CSV file.", by_own_numbers),
}
