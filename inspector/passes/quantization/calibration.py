"""Calibration: the program runs on the user's inputs, and each observer notes the least and the most that it sees."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inspector.analysis.explanation import label
from inspector.errors import InspectorError
from inspector.formats.calibration import Batch, batches
from inspector.ir.device import CPU
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Node, Site
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in
from inspector.passes.driver import Driver
from inspector.passes.quantization.observers import Observer, observer_of
from inspector.passes.quantization.operators import CONVOLUTIONS, FORMS, OBSERVE, inherits, sweep_with
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.sampling import run_sample, sample_inputs

_PURPOSE = "calibration"
_NEVER_RAN = "Calibration never ran this branch or loop, so it has no range and stays float."


class Extremes:
    """A hook for the interpreter."""

    def __init__(self) -> None:
        self.ranges: dict[Node, tuple[float, float]] = {}
        self.obstacles: dict[Node, str] = {}

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        is_observed_convolution = node.kind in CONVOLUTIONS and node.inputs[1].node.kind == OBSERVE
        if is_observed_convolution and arguments[0].rank != arguments[1].rank:
            self.obstacles[node.inputs[1].node] = "The input has no batch axis, which a quantized convolution needs."
        if node.kind != OBSERVE:
            return
        (seen,) = results
        if seen.dtype is not DType.FLOAT32 or seen.device != CPU:
            self.obstacles[node] = f"It saw {seen.dtype} on {seen.device}; only float32 on the CPU is quantized."
        elif not seen.numel:
            self.ranges.setdefault(node, (np.inf, -np.inf))
        elif np.isfinite(ends := (float(seen.array.min()), float(seen.array.max()))).all():
            low, high = self.ranges.get(node, ends)
            self.ranges[node] = min(low, ends[0]), max(high, ends[1])
        else:
            self.obstacles[node] = "It saw NaN or infinity, which no integer stands for, so the tensor stays float."

    def spread_obstacles(self) -> None:
        """An operator needs all of its ranges. Rounding for one that stays float would only lose precision."""
        floats = {site: reason for observer, reason in self.obstacles.items() for site in _served_by(observer)}
        for observer in self.ranges if floats else ():
            sites = list(_served_by(observer))
            if sites and all(site in floats for site in sites):
                cause = (
                    f"It serves {label(sites[0])}, which stays float because of another observer: {floats[sites[0]]}"
                )
                self.obstacles.setdefault(observer, cause)


def _served_by(observer: Node) -> Iterator[Node]:
    """The operators that make or read the observed tensor."""
    maker = observer.inputs[0].node
    maker = maker.inputs[0].node if maker.kind == "aten::relu" else maker
    if maker.kind in FORMS and len(observer.inputs[0].uses) == 1:
        yield maker
    pending = observer.output.users
    while pending:
        if (user := pending.pop()).kind in FORMS:
            yield user
        elif user.kind == "prim::ListConstruct" or inherits(user):
            pending += user.output.users


@rewrite(OBSERVE)
def record_range(node: Node, edit: Rewrite, extremes: Extremes | None) -> Outcome:
    """Weights are known without a run. If there was one, those that it did not reach stay float all the same."""
    observer, observed = observer_of(node), node.inputs[0]
    if observer not in (Observer.ACTIVATION, Observer.WEIGHT, Observer.PER_CHANNEL):
        return None
    if extremes and (node in extremes.obstacles or node not in extremes.ranges):
        return Declined(extremes.obstacles.get(node, _NEVER_RAN))
    if extremes and observer is Observer.ACTIVATION:
        low, high = extremes.ranges[node]
        if low > high:
            return Declined("It saw only empty tensors, so it has no range and stays float.")
        edit.set_attributes(node, {**node.attributes, "min": low, "max": high})
        return Applied(f"On the calibration inputs, {observed!r} ran from {low:.6g} to {high:.6g}.")
    if (weight := edit.known(observed)) is NOT_CONSTANT:
        return Declined(f"{observed!r} may change.")
    rows = weight.array.reshape(weight.sizes[0] if observer is Observer.PER_CHANNEL else 1, -1)
    lows, highs = rows.min(1), rows.max(1)
    reason = f"The weights run from {lows.min():.6g} to {highs.max():.6g}."
    if observer is Observer.WEIGHT:
        edit.set_attributes(node, {**node.attributes, "min": lows.item(), "max": highs.item()})
        return Applied(reason)
    edit.set_attributes(node, {**node.attributes, "min": Tensor.of(lows), "max": Tensor.of(highs)})
    return Applied(f"{reason} Each of the {len(rows):,} output channels gets a range of its own.")


def _require_finite(driver: Driver, batch: Batch, flag: str) -> None:
    for argument, given in zip(driver.program.arguments, batch.values, strict=False):
        for values in (tensor.to_numpy() for tensor in tensors_in(given)):
            if not np.isfinite(values).all():
                name = f"{argument.base_name or argument.name}{batch.name and f' of {batch.name}'}"
                raise InspectorError(
                    f"the calibration input {name} holds {'NaN' if np.isnan(values).any() else 'infinity'}, "
                    f"so it has no range; give finite {flag}"
                )


def _observe_batches(driver: Driver, extremes: Extremes) -> None:
    source, progress = driver.options.calibration, driver.options.progress
    flag = "--inputs" if source is None else "--calibration"
    given = [Batch("", list(sample_inputs(driver, _PURPOSE)), 1)] if source is None else batches(source, driver.program)
    count, has_elements = 0, False
    for count, batch in enumerate(given, 1):
        if progress and source is not None:
            progress(f"Calibrating on {batch.name}", count - 1, batch.total and max(batch.total, count))
        _require_finite(driver, batch, flag)
        tensors = tensors_in(batch.values)
        if not tensors or any(tensor.numel for tensor in tensors):
            has_elements = True
            run_sample(driver, f"{_PURPOSE}{batch.name and f' on {batch.name}'}", batch.values, extremes)
    if not count:
        raise InspectorError("there is no batch to calibrate on; an iterator gives its batches only once")
    if not has_elements:
        raise InspectorError(f"the calibration inputs have no elements, so they have no range; give other {flag}")


def calibrate(driver: Driver) -> None:
    extremes = None
    if any(observer_of(node) is Observer.ACTIVATION for node in driver.program.graph.walk()):
        _observe_batches(driver, extremes := Extremes())
        extremes.spread_obstacles()
    sweep_with(driver, record_range, extremes)
