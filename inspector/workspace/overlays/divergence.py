"""Intermediate values against the eager run: as a table, as one pair, and as the `error` overlay.

Before the first step there is nothing to compare, so position 0 stands for the end of the pipeline, seen from the
program as loaded.
"""

import math
from bisect import bisect_right
from typing import Any, NamedTuple

from inspector.debug.values.layer_noise import Row, value_rows
from inspector.debug.values.pairing import AT_END, PairedValue, Pairing, fetch_pair, pair_values
from inspector.debug.verdicts import Progress, quietly
from inspector.errors import InspectorError
from inspector.ir.graph import Site
from inspector.ir.verifier import verify
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.sites import maker_of
from inspector.workspace.jobs.messages import Report, relaying
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone

_DECIBELS = (20, 40, 60, 100, math.inf)
_BANDS = [
    Swatch(label, Tone.SCALE, 5 - index)
    for index, label in enumerate(("under 20 dB", "20 to 40 dB", "40 to 60 dB", "60 to 100 dB", "over 100 dB", "equal"))
]
_UNPAIRED, _FIRST = Swatch("not paired", Tone.UNKNOWN), Swatch("first to diverge", Tone.ERROR)


class Values(NamedTuple):
    position: int
    rows: list[Row]
    first: Row | None
    """The first to diverge."""
    stopped: str


class ShownPair(NamedTuple):
    title: str
    eager: Any
    optimized: Any


class _Attempt(NamedTuple):
    outcome: Pairing | InspectorError


def pair_at(work: Investigation, position: int, progress: Progress = quietly) -> Pairing | InspectorError:
    """The last pairing is kept, or why there is none. Making it moves the journal, which outdates every `Look`."""
    key = position or len(work.journal.steps), work.request.inputs, work.request.settings

    def attempt() -> _Attempt:
        try:
            return _Attempt(_pair(work, key[0], progress))
        except InspectorError as error:
            return _Attempt(error.with_traceback(None))

    return work.cache.get(_Attempt, key, attempt).outcome


def _pair(work: Investigation, position: int, progress: Progress) -> Pairing:
    if not position:
        raise InspectorError("no pass has made a step, so there is nothing to compare")
    work.seek(position)
    if flaw := verify(work.program):
        raise InspectorError(f"the program is not well formed: {flaw}")
    return pair_values(work.journal, position, work.inputs().values, work.request.settings, progress)


def list_values(work: Investigation, report: Report, position: int) -> Values:
    pairing = pair_at(work, position, relaying(report))
    if isinstance(pairing, InspectorError):
        raise pairing
    work.seek(pairing.position)
    rows = value_rows(work.program, pairing)
    first = next((row for row in rows if row.paired and row.paired.diverges), None)
    return Values(pairing.position, rows, first, pairing.stopped)


def fetch(work: Investigation, report: Report, position: int, row: Row) -> ShownPair:
    work.seek(position)
    visit = row.paired.visit if row.paired else 0
    found = fetch_pair(work.journal, position, work.inputs().values, row.site, work.request.settings, visit)
    when = ", as the call left it" if visit == AT_END else f", visit {visit + 1}" * (visit > 0)
    title = f"{row.operator} {row.name}{f' in {row.layer}' * bool(row.layer)}{when}, at step {position:,}"
    return ShownPair(title, found.eager, found.optimized)


def by_error(look: Look, anchor: Site | None, is_local: bool = False) -> Overlay:
    """With `is_local`, each value has only the error that is made at it."""
    is_loaded = not look.work.journal.position
    pairing = pair_at(look.work, look.work.journal.position)
    if isinstance(pairing, InspectorError):
        return Overlay("Error", note=f"It needs two runs: {pairing}.")

    def site_of(value: PairedValue) -> Site:
        return value.eager_site if is_loaded else value.site

    def ratio_of(value: PairedValue) -> float:
        return (value.local if is_local and value.local else value.accumulated).snr

    title = "Local error" if is_local else "Error"
    overlay = Overlay(f"{title} after step {pairing.position:,}" if is_loaded else f"{title} against eager")
    overlay.marks = {} if is_loaded else dict.fromkeys(pairing.unpaired, Mark(_UNPAIRED, "?", hollow=True))
    for value in pairing.values.values():
        if value.is_tensor or value.accumulated.max_error:
            snr = ratio_of(value)
            overlay.marks[site_of(value)] = Mark(_BANDS[bisect_right(_DECIBELS, snr)], decibels(snr))
    notes = [f"Signal-to-noise ratio, {'on the operands of the eager run' if is_local else 'accumulated'}."]
    if first := pairing.first_divergence:
        if first.is_wrong:
            overlay.marks[site_of(first)] = Mark(_FIRST, decibels(ratio_of(first)))
        overlay.flags[site_of(first)] = "diverges here" if first.is_wrong else "loss starts here"
        overlay.subject = maker_of(look.work.program, site_of(first))
    else:
        notes.append("No value diverges.")
    used = {mark.swatch for mark in overlay.marks.values()}
    overlay.legend = [swatch for swatch in (*reversed(_BANDS), _UNPAIRED, _FIRST) if swatch in used]
    overlay.note = " ".join(notes + ["The run raised before its end."] * bool(pairing.stopped))
    return overlay


def decibels(snr: float) -> str:
    """Values are unlike if they differ in shape, or about an infinity or a NaN."""
    return f"{snr:.0f} dB" if math.isfinite(snr) else "equal" if snr > 0 else "unlike"
