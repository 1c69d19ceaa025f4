"""The generated forward and backward code, each held against its own graph on the inputs that it really got.

Among the million activations of a network, one is so near zero that the compiled forward rounds it to the other side
of a ReLU. Every gradient before it then differs from eager's by far more than rounding, though no code is wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from inspector.bridge.inductor.log import Change, Compilation, GraphCall, Part
from inspector.bridge.inductor.outcomes import gap, rerun
from inspector.bridge.inductor.shadow import Cycle, module_of

_MOST_TIES = 1e-4
"""The share of a saved mask's elements, or of saved indices, that may have fallen the other way."""
_MOST_ERROR = 0.1
"""Ties move the gradients as a whole by less than this share."""


def differ_only_by_ties(compilation: Compilation, eager: GraphCall, call_again: Callable[[], GraphCall]) -> bool:
    """`call_again` runs the compiled code forward and backward, on the inputs that `eager` had."""
    halves: dict[Part, GraphCall] = {}
    compilation.watched_calls = halves
    try:
        compiled = call_again()
    finally:
        compilation.watched_calls = None
    if len(halves) < 2 or not _is_near(eager.results or (), compiled.results or ()):
        return False
    return all(_agrees(compilation, part, call) for part, call in halves.items())


def _is_near(expected: Sequence[Any], actual: Sequence[Any]) -> bool:
    pairs = [(a, b) for a, b in zip(expected, actual, strict=False) if isinstance(a, torch.Tensor)]
    if len(expected) != len(actual) or not all(_are_alike(a, b) for a, b in pairs):
        return False
    floats = [(a.detach().float(), b.detach().float()) for a, b in pairs if a.is_floating_point()]
    error, signal = sum((a - b).square().sum() for a, b in floats), sum(a.square().sum() for a, _ in floats)
    return bool(error < _MOST_ERROR**2 * signal)


def _are_alike(a: Any, b: Any) -> bool:
    return isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and (a.shape, a.dtype) == (b.shape, b.dtype)


def _agrees(compilation: Compilation, part: Part, call: GraphCall) -> bool:
    events = (event for stage in compilation.stages if stage.part == part for event in stage.events)
    *_, last = (event.snapshot for event in events if isinstance(event, Change))
    try:
        on_aten = rerun(module_of(last), call)
    except Cycle:
        return False
    if on_aten is None or len(on_aten.results or ()) != len(call.results or ()):
        return False
    results = [_without_ties(*pair) for pair in zip(on_aten.results or (), call.results or (), strict=True)]
    # The backward code uses its inputs as scratch space.
    sides = replace(on_aten, inputs_after=[]), replace(call, results=results, inputs_after=[])
    longest = max((each.numel() for each in call.inputs if isinstance(each, torch.Tensor)), default=0)
    return gap(*sides, longest, is_strict=True) <= 1


def _without_ties(expected: Any, actual: Any) -> Any:
    """As a copy, since what the forward saves may share memory as it likes."""
    if not _are_alike(expected, actual):
        return actual
    is_tied = not expected.is_floating_point() and (expected != actual).sum() <= _MOST_TIES * expected.numel()
    return (expected if is_tied else actual).clone()
