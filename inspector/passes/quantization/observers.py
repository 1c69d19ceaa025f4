"""Inserting observers. One passes its tensor on unchanged; its attribute `observer` says how to quantize it."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from inspector.analysis.explanation import label
from inspector.errors import InspectorError, did_you_mean
from inspector.ir import types
from inspector.ir.device import CPU
from inspector.ir.dtypes import DType
from inspector.ir.families import TRANSPOSED
from inspector.ir.graph import Block, Graph, Node, Value
from inspector.passes.driver import Driver
from inspector.passes.folding.layers import constant_tensor
from inspector.passes.folding.weights import Unfoldable
from inspector.passes.quantization.operators import (
    FORMS,
    JOINS,
    LAYERS,
    OBSERVE,
    has_quantized_form,
    inherits,
    operands,
    relu_after,
    sweep_with,
)
from inspector.passes.quantization.strides import StrideReaders
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast


class Observer(StrEnum):
    ACTIVATION = "activation"
    """quint8 in 0..127, over the range that calibration sees."""
    DYNAMIC = "dynamic"
    """quint8 in 0..127, over the tensor's own range on each call."""
    WEIGHT = "weight"
    """qint8, symmetric."""
    PER_CHANNEL = "weight per channel"
    FLOAT16 = "float16"


def observer_of(node: Node) -> Observer | None:
    name = node.attributes.get("observer") if node.kind == OBSERVE else None
    return next((observer for observer in Observer if observer == name), None)


def _observe(edit: Rewrite, value: Value, observer: Observer) -> Value:
    return edit.insert(OBSERVE, [value], [value.type], attributes={"observer": observer.value}).output


class _Activations:
    """The observers of activations, by what they observe. Looking through a tensor's users each time would be slow."""

    def __init__(self, graph: Graph, strides: StrideReaders) -> None:
        self._strides = strides
        self._origins: dict[Value, Value] = {}
        self._by_place: dict[tuple[Value, Block], list[Node]] = {}
        for node in graph.walk():
            if observer_of(node) is Observer.ACTIVATION:
                self._add(node)

    def _add(self, observer: Node) -> None:
        self._by_place.setdefault((observer.inputs[0], observer.block), []).append(observer)

    def observe(self, edit: Rewrite, value: Value) -> Value:
        observed = _observe(edit, value, Observer.ACTIVATION)
        self._add(observed.node)
        return observed

    def already_observed(self, value: Value, reader: Node, edit: Rewrite) -> Value | None:
        """What `reader` can take for a value without another observer. A write would make the integers stale."""
        origin = self._origin(value, edit)
        if edit.aliases.writer(origin):
            return None
        if observer_of(origin.node) is Observer.ACTIVATION:
            return value
        near = (node for outer in reader.ancestors() for node in self._by_place.get((value, outer.block), ()))
        return next((node.output for node in near if node.alive and node.dominates(reader)), None)

    def _origin(self, value: Value, edit: Rewrite) -> Value:
        """The start of the chain of operators that would keep the value quantized. The sweep is past it."""
        chain = []
        while value not in self._origins and inherits(value.node):
            if edit.aliases.writer(value) or self._strides.why_fixed(value) or in_autocast(value.node):
                break
            chain.append(value)
            value = value.node.inputs[0]
        origin = self._origins.get(value, value)
        self._origins.update(dict.fromkeys(chain, origin))
        return origin


def why_weights_stay_float(layer: Node, edit: Rewrite) -> str | None:
    if in_autocast(layer):
        return "Under autocast the layer does not run in float32."
    try:
        weight, bias = constant_tensor(edit, layer, "weight"), constant_tensor(edit, layer, "bias")
    except Unfoldable as reason:
        return str(reason)
    assert weight is not None
    if weight.dtype is not DType.FLOAT32 or weight.device != CPU:
        return (
            f"Quantized kernels stand in for float32 on the CPU, and the weight is {weight.dtype} on {weight.device}."
        )
    is_linear = layer.kind == "aten::linear"
    if not weight.numel or (is_linear and (weight.rank != 2 or (bias and bias.sizes != weight.sizes[:1]))):
        return "The weight and the bias are not a matrix and one number for each of its rows."
    if not np.isfinite(weight.array).all():
        return "The weight holds NaN or infinity."
    if not is_linear and layer.argument("padding").type == types.STR:
        return "A packed weight holds only padding that is the same on both sides."
    return None


def _is_new_site(node: Node, edit: Rewrite) -> bool:
    """A layer whose weight is observed or dequantized has been through this before."""
    is_done = node.kind in LAYERS and node.inputs[1].node.kind in (OBSERVE, "aten::dequantize")
    return not is_done and has_quantized_form(node, edit)


def _why_kept(node: Node, keep_float: Sequence[str]) -> str | None:
    path = next((path for path in keep_float if f"{node.origin.scope}.".startswith(f"{path}.")), None)
    return path and f"The option keep-float names {path}."


def _require_layers(driver: Driver, keep_float: Sequence[str]) -> None:
    scopes = {node.origin.scope for node in driver.program.graph.walk()} if keep_float else set()
    for path in keep_float:
        if not any(f"{scope}.".startswith(f"{path}.") for scope in scopes):
            raise InspectorError(f"keep-float names {path}, and there is no such layer{did_you_mean(path, scopes)}")


@rewrite("aten::linear")
def observe_linear(node: Node, edit: Rewrite, dynamic: bool, keep_float: Sequence[str]) -> Outcome:
    """Without calibration only linear layers are quantized: their time goes into reading the weight."""
    if not _is_new_site(node, edit):
        return None
    if reason := _why_kept(node, keep_float) or why_weights_stay_float(node, edit):
        return Declined(reason)
    edit.set_input(node, 1, _observe(edit, node.inputs[1], Observer.WEIGHT if dynamic else Observer.FLOAT16))
    if not dynamic:
        return Applied("Marked the weight for float16. The input, the bias and the result stay float32.")
    edit.set_input(node, 0, _observe(edit, node.inputs[0], Observer.DYNAMIC))
    return Applied("Marked the weight for int8, and the input to be quantized over its own range on each call.")


@rewrite(*FORMS)
def observe_operator(
    node: Node,
    edit: Rewrite,
    weights: Observer,
    strides: StrideReaders,
    observers: _Activations,
    keep_float: Sequence[str],
) -> Outcome:
    """A quantized operator needs a scale and a zero point for each operand and for its result."""
    if not _is_new_site(node, edit):
        return None
    sources = {value: observers.already_observed(value, node, edit) for value in operands(node)}
    if node.kind in JOINS and not all(sources.values()):
        plain = next(value for value, source in sources.items() if not source)
        reason = f"{plain!r} is not quantized, and converting it would cost more than {label(node)} could gain."
        return Declined(reason) if any(sources.values()) else None
    relu = relu_after(node)
    result = (relu or node).output
    if all(user.kind in (OBSERVE, "aten::quantize_per_tensor") for user in result.users) and node.kind not in LAYERS:
        return None  # It has been through this before.
    if obstacle := _why_kept(node, keep_float) or _why_float(node, result, edit, strides):
        return Declined(obstacle)

    added = [f"the input {value!r}" for value, source in sources.items() if not source]
    _set_operands(node, edit, [sources[value] or observers.observe(edit, value) for value in operands(node)])
    if node.kind in LAYERS:
        # A transposed convolution's output channels are not one axis of its weight.
        observer = Observer.WEIGHT if node.kind in TRANSPOSED else weights
        edit.set_input(node, 1, _observe(edit, node.inputs[1], observer))
        added.append("the weight")
    uses = list(result.uses)
    with edit.before(result.node.next):
        observed = observers.observe(edit, result)
    for user, position in uses:
        edit.set_input(user, position, observed)
    listed = f"{', '.join(added)} and " if added else ""
    return Applied(
        f"Observes {listed}the result{' after the relu' if relu else ''}, so that {label(node)} can run on integers."
        + (" The relu will be fused, so no integers are spent on negative numbers." if relu else "")
        + (" Its input will already be quantized." if all(sources.values()) else "")
    )


def _why_float(node: Node, result: Value, edit: Rewrite, strides: StrideReaders) -> str | None:
    if node.kind in LAYERS and (reason := why_weights_stay_float(node, edit)):
        return reason
    if in_autocast(node):
        return f"Under autocast {label(node)} may not run in float32."
    return None if node.kind == "aten::linear" else strides.why_fixed(result)


def _set_operands(node: Node, edit: Rewrite, values: list[Value]) -> None:
    if tuple(values) == operands(node):
        return
    if node.kind == "aten::cat":
        values = [edit.insert("prim::ListConstruct", values, [node.inputs[0].type]).output]
    edit.set_inputs(node, [*values, *node.inputs[len(values) :]])


def insert_float16(driver: Driver, *, keep_float: tuple[str, ...] = ()) -> None:
    _require_layers(driver, keep_float)
    sweep_with(driver, observe_linear, False, keep_float)


def insert_dynamic(driver: Driver, *, keep_float: tuple[str, ...] = ()) -> None:
    _require_layers(driver, keep_float)
    sweep_with(driver, observe_linear, True, keep_float)


def insert_static(driver: Driver, *, per_channel: bool = False, keep_float: tuple[str, ...] = ()) -> None:
    _require_layers(driver, keep_float)
    weights = Observer.PER_CHANNEL if per_channel else Observer.WEIGHT
    strides = StrideReaders(driver.aliases)
    observers = _Activations(driver.program.graph, strides)
    sweep_with(driver, observe_operator, weights, strides, observers, keep_float)
