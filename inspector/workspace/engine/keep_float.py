"""Trying a quantized program with some of its layers in float, whoever quantized it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.graph_diff.replaying import replay
from inspector.debug.numerics.measures import is_inexact, measure, snapshot
from inspector.debug.values.keep_float import FloatLayers, fewest_in_float
from inspector.debug.verdicts import Progress, quietly
from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.ir.families import Family, family_of, precision_of
from inspector.ir.graph import Node
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.passes.notation import PassCall, map_calls, spell
from inspector.passes.pipeline import run_pipeline
from inspector.passes.quantization.operators import OBSERVE
from inspector.runtime.running import leaves, run
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.events import events_of
from inspector.workspace.engine.investigation import Investigation

_OPTION = "keep-float"
_FOR_MODULES = """KEEP = {layers!r}
quantize_(model, config, filter_fn=lambda module, name: isinstance(module, nn.Linear) and name not in KEEP)"""
_FOR_GRAPHS = """KEEP = {layers!r}
quantizer.set_filter_function(
    lambda node: [*(node.meta.get("nn_module_stack") or {{0: [""]}}).values()][-1][0] not in KEEP
)"""


class _Variants(NamedTuple):
    layers: list[str]
    program: Callable[[frozenset[str]], Program]
    """With these layers in float."""
    usage: Callable[[Sequence[str]], str]


def keep_float(work: Investigation, min_snr: float, progress: Progress = quietly) -> FloatLayers:
    """The fewest layers whose staying in float brings the worst result, on the inputs in use, up to a ratio in dB."""
    if not math.isfinite(min_snr):
        raise InspectorError(f"the ratio must be a number of decibels, and not {min_snr}")
    with work.journal.visiting(0):
        arguments = work.inputs().values
        expected = _results(work, work.program, arguments)
    variants, trials = _by_option(work) or _by_replay(work), 0
    if not variants.layers:
        raise InspectorError("no step quantizes a layer that has a module path, so there is none to keep in float")

    def trial(kept: frozenset[str]) -> float:
        nonlocal trials
        trials += 1
        progress(f"Trial {trials}: {len(kept):,} of {len(variants.layers):,} layers in float", 0, 0)
        pairs = zip(expected, _results(work, variants.program(kept), arguments), strict=False)
        return min((measure(a, b).snr for a, b in pairs if is_inexact(a)), default=math.inf)

    found = fewest_in_float(variants.layers, trial, min_snr)
    return replace(found, usage=variants.usage(found.layers))


def _results(work: Investigation, program: Program, arguments: Sequence[Any]) -> list[Any]:
    return [snapshot(each) for each in leaves(list(run(program, arguments, work.request.settings).last.results))]


def _by_option(work: Investigation) -> _Variants | None:
    """Our own pipelines take the layers as an option, and run again from the pass that places the observers."""
    known, journal = catalogue(work.request.plugins), work.journal
    first = next((index for index, run in enumerate(journal.passes) if _OPTION in known.option_names(run.name)), None)
    calls = {call.name: call for call in known.passes_in(work.passes_run)}
    if first is None or not all(run.name in calls for run in journal.passes[first:]):
        return None
    placing = journal.passes[first]
    with journal.visiting(placing.start):
        start = duplicate(journal.program)
    subjects = [step.subject for step in journal.steps[placing.start : placing.end] if step.edits]
    layers = list(
        dict.fromkeys(filter(None, (start.nodes[id_].origin.scope for id_ in subjects if id_ in start.nodes)))
    )

    def keeping(kept: Sequence[str], call: PassCall) -> PassCall:
        words = (*call.options.get(_OPTION, ()), *kept)
        return (
            replace(call, options={**call.options, _OPTION: words})
            if words and _OPTION in known.option_names(call.name)
            else call
        )

    def program(kept: frozenset[str]) -> Program:
        again, stages = (
            Journal(duplicate(start)),
            [keeping(sorted(kept), calls[run.name]) for run in journal.passes[first:]],
        )
        run_pipeline(again, stages, replace(work.pass_options(), skip=frozenset(), progress=None), catalogue=known)
        return again.program

    def usage(kept: Sequence[str]) -> str:
        return f"-p '{','.join(spell(map_calls(work.passes_run, lambda call: keeping(kept, call))))}'"

    return _Variants(layers, program, usage)


def _by_replay(work: Investigation) -> _Variants:
    """Somebody else's steps are replayed, without those that quantize only for layers that stay in float."""
    journal, served, is_pt2e = work.journal, dict[int, frozenset[str]](), False
    with journal.visiting(0):
        start = duplicate(journal.program)
        for number, step in enumerate(journal.steps, 1):
            subject = journal.program.nodes.get(step.subject or -1)
            observed = frozenset(_layers_around(subject)) if subject and subject.kind == OBSERVE else None
            journal.seek(number)
            if subject and _quantizes(step, journal.program, subject):
                served[number] = (frozenset({subject.origin.scope}) if observed is None else observed) - {""}
                is_pt2e |= observed is not None

    def program(kept: frozenset[str]) -> Program:
        again, skip = (
            Journal(duplicate(start)),
            {number for number, layers in served.items() if layers and layers <= kept},
        )
        for _ in replay(again, events_of(journal), skip):
            pass
        return again.program

    layers = list(dict.fromkeys(layer for each in served.values() for layer in sorted(each)))
    return _Variants(layers, program, lambda kept: (_FOR_GRAPHS if is_pt2e else _FOR_MODULES).format(layers=list(kept)))


def _quantizes(step: Step, program: Program, subject: Node) -> bool:
    """Whether it brings quantizing operators or 8-bit weights to a place that had none."""
    touched = step.touched()
    if precision_of(subject.kind) or not any(program.nodes[id_].kind not in OPERANDS for id_ in touched.added):
        return False
    made = [program.nodes[id_] for id_ in touched.added]
    weights = [held for node in made if isinstance(held := node.attributes.get("value"), Tensor)]
    return any(precision_of(node.kind) for node in made) or any(each.dtype.itemsize == 1 for each in weights)


def _layers_around(observer: Node) -> Iterator[str]:
    """An activation is quantized for the layer that makes it and for each that reads it."""
    maker = observer.inputs[0].node
    # An activation function is annotated together with the layer before it.
    while family_of(maker.kind) is Family.ACTIVATION and maker.inputs[0].node.kind not in (OBSERVE, "prim::Param"):
        if precision_of(maker.inputs[0].node.kind):
            break
        maker = maker.inputs[0].node
    readers = [
        inner for user in observer.output.users for inner in (user.output.users if user.kind in OPERANDS else [user])
    ]
    for node in (maker, *readers):
        is_layer = node.schema is not None and node.kind != OBSERVE and not precision_of(node.kind)
        if is_layer and (family_of(node.kind) is not Family.SHAPE or node.kind == "aten::cat"):
            yield node.origin.scope
