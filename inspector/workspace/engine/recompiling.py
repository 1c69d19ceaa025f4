"""Leaving a step out of a recorded compilation: the graphs are replayed, and the code is compiled again."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from inspector.bridge import require_torch
from inspector.debug.graph_diff.replaying import replay
from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.formats.recording.file import Recording
from inspector.ir.journal import Journal, RealRun, Step
from inspector.ir.program import Program
from inspector.passes.driver import Event
from inspector.passes.inductor_settings import compile_call, options_from
from inspector.passes.notation import PassCall
from inspector.workspace.engine.events import events_of


def replay_saved(saved: Recording, skip: Collection[int], journal: Journal) -> Iterator[Event]:
    """As `replay`. What generated code gave no longer holds without a step, so it is found again if it can be."""
    steps, call = saved.journal.steps, compile_call(saved.recipe.pipeline)
    if call is None or not steps or not steps[-1].real or len(steps) in skip:
        yield from replay(journal, events_of(saved.journal), skip)
        return
    switches = [steps[number - 1].switch for number in skip if number <= len(steps)]
    real = _compiled_without(duplicate(journal.program), call, switches)
    reason = f"It was not compiled again, as {real.why_not}." if real.why_not else "It was compiled again, and run."
    events = list(events_of(saved.journal))
    place = max(index for index, event in enumerate(events) if isinstance(event, Step))
    yield from replay(journal, events[:place], skip)
    journal.record(replace(steps[-1], real=real, reason=reason, listing="", subject=None))
    yield journal.steps[-1]


def _compiled_without(program: Program, call: PassCall, switches: list[str]) -> RealRun:
    try:
        require_torch("compiling again")
    except InspectorError:
        return RealRun((), (), (), why_not="a step was left out, and compiling again needs PyTorch")
    from inspector.bridge.inductor.passes import compiled_without

    try:
        return compiled_without(program, options_from(call.options.get("config", ())), switches)
    except InspectorError as error:
        return RealRun((), (), (), why_not=str(error))
