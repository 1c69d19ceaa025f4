"""Constant propagation: what can be computed now need not be computed on every call."""

from typing import Any

import numpy as np

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.errors import RunError
from inspector.ir import types
from inspector.ir.families import Family, family_of
from inspector.ir.graph import NOT_CONSTANT, Node
from inspector.ir.printer import literal
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, tensors_in
from inspector.passes.driver import Driver
from inspector.passes.keys import constant_key
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast, splice_block
from inspector.runtime.structure import Results

_LONGEST_SHOWN = 80
_MOST_NEW_BYTES = 16 << 20
"""Folding may grow the program by this much a node, beyond the size of the constants that it reads."""

_NEVER_FOLDED = ("prim::Constant", "prim::Uninitialized", "prim::CreateObject", "prim::GetAttr")


@rewrite()
def fold_constant(node: Node, edit: Rewrite) -> Outcome:
    """A pure node whose inputs are all constant is run now."""
    if node.kind in _NEVER_FOLDED or not any(value.uses for value in node.outputs):
        return None
    if any(value.constant is NOT_CONSTANT for value in node.inputs) or in_autocast(node):
        return None
    if effects.is_random(node):
        return Declined(f"{label(node)} is random, so each call must draw anew.")
    if not effects.is_pure(node):
        return None
    if reason := _why_not(node, edit):
        return Declined(reason)
    arguments = [value.constant for value in node.inputs]
    try:
        results = _results(node, arguments, edit)
    except RunError as error:
        return Declined(f"{label(node)} cannot be run now: {error}.")
    if _bytes(results) > _bytes(arguments) + _MOST_NEW_BYTES:
        return Declined(f"Its result would add {_bytes(results) >> 20} MB to the program.")
    constants = [
        edit.constant(result, value.type if isinstance(result, list | dict | tuple) else None, value.base_name)
        for result, value in zip(results, node.outputs, strict=True)
    ]
    edit.replace(node, *constants)
    shown = ", ".join(map(_in_brief, results))
    return Applied(f"All inputs of {label(node)} are constant, so it always gives {shown}.")


def preview(node: Node, edit: Rewrite) -> Tensor:
    """The tensor that a node with constant inputs will be folded to. A step that shows it shares it with the fold."""
    arguments = [value.constant for value in node.inputs]
    result: Tensor = _results(node, arguments, edit)[0]
    edit.driver.previews[node] = constant_key(arguments), result
    return result


def _results(node: Node, arguments: list[Any], edit: Rewrite) -> Results:
    if (shown := edit.driver.previews.get(node)) and shown[0] == constant_key(arguments):
        return (shown[1],)
    settings = edit.options.settings
    with np.errstate(all="ignore"):
        results = settings.executor.evaluate(node, arguments, settings.context())
    for tensor in tensors_in(results):
        tensor.storage.data = tensor.storage.fork().data  # What is read-only need not be copied, as packing would.
    return results


def _in_brief(result: Any) -> str:
    if isinstance(result, Object):
        return f"the same {result.class_name.rpartition('.')[2]}"
    text = repr(result) if isinstance(result, Tensor) else literal(result)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def _why_not(node: Node, edit: Rewrite) -> str | None:
    if family_of(node.kind) is Family.DEQUANTIZE:
        return "Dequantizing now would store the weight as floats again, and hide that it is quantized."
    for value in node.inputs:
        if edit.known(value) is NOT_CONSTANT:
            writer = edit.aliases.writer(value)
            return (
                f"{label(writer)} may write to {value!r}." if writer else f"The data of {value!r} is not in the file."
            )
    for value in node.outputs:
        if writer := edit.aliases.writer(value):
            return f"{label(writer)} may write to {value!r}, so each call needs a new one."
        if edit.aliases.escapes(value) and not isinstance(value.type, types.ClassType):
            return f"{value!r} is handed out, and whoever gets it may write to it, so each call needs a new one."
    return None


def _bytes(values: Any) -> int:
    return sum(tensor.storage.data.size for tensor in tensors_in(values))


@rewrite("prim::If")
def fold_branch(node: Node, edit: Rewrite) -> Outcome:
    condition = node.inputs[0].constant
    if condition is NOT_CONSTANT:
        return None
    splice_block(edit, node, node.blocks[not condition])
    return Applied(
        f"The condition is always {condition}, so only the {'first' if condition else 'second'} branch stays."
    )


@rewrite("prim::Loop")
def fold_empty_loop(node: Node, edit: Rewrite) -> Outcome:
    trips, starts = (value.constant for value in node.inputs[:2])
    if starts is not False and (trips is NOT_CONSTANT or trips > 0):
        return None
    edit.replace(node, *node.inputs[2:])
    return Applied("The loop never runs, so its results are its initial values.")


def propagate_constants(driver: Driver) -> None:
    driver.sweep(fold_branch, fold_empty_loop, fold_constant)
