"""The overlap overlay: which tensors really share bytes in a run."""

from inspector.analysis.memory_map import memory_map
from inspector.analysis.overlap import Footprint, Overlap, exact_overlap, overlap_status
from inspector.errors import counted
from inspector.ir.graph import Site, Value
from inspector.runtime.planned import plan_of
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.overlays.marking import finished
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone

_MARKS = {
    Overlap.FULL: Mark(Swatch("the same bytes", Tone.CATEGORY, 0), "full"),
    Overlap.PARTIAL: Mark(Swatch("some of its bytes", Tone.CATEGORY, 2), "partial"),
    Overlap.NO: Mark(Swatch("its storage, but no byte", Tone.CATEGORY, 1), "apart", hollow=True),
    Overlap.TOO_HARD: Mark(Swatch("not known", Tone.UNKNOWN), "?"),
}
_CLASH = Mark(Swatch("planned into the same bytes", Tone.ERROR), "clash")


def by_overlap(look: Look, anchor: Site | None) -> Overlay:
    """Each tensor against the selected one or, with none selected, against its own node's inputs."""
    audit = look.audit
    seen = {value: observed.footprint for value, observed in audit.observed.items()} if audit else {}
    if audit is None or not seen:
        return Overlay("Overlap", note=f"It needs a run: {look.run_failure or 'there are no tensors'}.")
    named, chosen = next((pair for pair in (look.outputs(anchor) if anchor else ()) if pair[1] in seen), (None, None))
    others = (
        dict.fromkeys(seen, seen[chosen]) if chosen else {it: audit.closest[it] for it in seen if it in audit.closest}
    )
    marks = {value: _mark(seen[value], it) for value, it in others.items() if it.storage == seen[value].storage}
    marks |= dict.fromkeys(audit.clashing | _planned_together(look), _CLASH)
    title = f"Overlap with {named!r}" if named else "Overlap with own inputs"
    too_hard = sum(overlap_status(seen[value], other)[0] is Overlap.TOO_HARD for value, other in others.items())
    notes = ["The run raised before its end."] * bool(look.run_failure)
    notes += [f"PyTorch's quick test finds {counted(too_hard, 'pair')} too hard."] * bool(too_hard)
    notes += ["Select a tensor to compare all with it."] * (not named)
    return finished(Overlay(title, note=" ".join(notes), dimmed="shares nothing"), look, marks)


def _mark(footprint: Footprint, other: Footprint) -> Mark:
    status, why = overlap_status(footprint, other)
    return _MARKS[exact_overlap(footprint, other)]._replace(note=f"PyTorch says “{status}”: {why}.")


def _planned_together(look: Look) -> set[Value]:
    """A run only sees a clash between the operands of one node, and the plan shows them all."""
    program = look.survey.flat.program
    clashes = memory_map(program).clashes if plan_of(program) else ()
    return {program.values[managed.value] for clash in clashes for managed in clash.pair}
