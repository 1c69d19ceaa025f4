"""Conv-bn folding before inlining: a call to a batch norm module goes, and the convolution module gets new weights.

All instances of a class share its methods, so one rewrite must fold the pair in every instance, or in none.
"""

import re
from dataclasses import replace
from typing import Any

from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import label
from inspector.analysis.shapes import Shapes
from inspector.ir import types
from inspector.ir.copying import flatten
from inspector.ir.graph import Node, Site
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.passes.driver import Driver
from inspector.passes.folding.layers import CONVOLUTIONS
from inspector.passes.folding.weights import BATCH_NORM_FORMULA, Statistics, Unfoldable, Weights, with_batch_norm
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite

_CONV = re.compile(r"__torch__\.torch\.nn\.modules\.conv\.Conv([123])d")
_BATCH_NORM = re.compile(r"__torch__\.torch\.nn\.modules\.batchnorm\.BatchNorm([123])d")
_OPTIONAL_TENSOR = types.optional(types.TENSOR)


def instances(program: Program) -> dict[str, list[Object]]:
    found: dict[str, list[Object]] = {}
    for _, held in walk(program.root):
        if isinstance(held, Object) and held.class_name in program.classes:
            found.setdefault(held.class_name, []).append(held)
    return found


def float_convolutions(program: Program) -> dict[str, list[Object]]:
    """The whole name must match: a quantized convolution's class is called `Conv2d` too."""
    return {name: objects for name, objects in instances(program).items() if _CONV.fullmatch(types.demangle(name))}


@rewrite()
def add_bias(node: Node, edit: Rewrite, definition: ClassDefinition, objects: list[Object]) -> Outcome:
    """A fold always makes a bias, so a class that has no room for one gets the attribute first."""
    edit.define_class(replace(definition, attributes={**definition.attributes, "bias": _OPTIONAL_TENSOR}))
    for instance in objects:
        edit.set_slots(instance, {"bias": None})
    for graph in filter(None, map(edit.program.functions.get, definition.methods.values())):
        for inner in graph.walk():
            if inner.kind == "prim::GetAttr" and inner.attributes["name"] == "bias":
                edit.set_type(inner.output, _OPTIONAL_TENSOR)
            elif inner.kind in CONVOLUTIONS:
                with edit.before(inner):
                    read = edit.insert(
                        "prim::GetAttr", graph.parameters[:1], [_OPTIONAL_TENSOR], attributes={"name": "bias"}
                    )
                edit.set_input(inner, inner.position_of("bias"), read.output)
    name = types.demangle(definition.name).removeprefix("__torch__.")
    return Applied(f"Gave the class {name} a bias attribute, None for now, for a fold to fill.", title="add bias")


class _Calls:
    """The program with its calls expanded, which shows what each call's receiver is and who else uses it."""

    def __init__(self, program: Program) -> None:
        self.flat = flatten(program)
        self.aliases = Aliases(self.flat.program)
        self.shapes = Shapes(self.aliases)
        self.paths = {held: path for path, held in walk(program.root) if isinstance(held, Object)}
        self.callers: dict[int, list[Site]] = {}
        """For a value's id, each chain of calls that reaches its graph."""
        for site in self.flat.values:
            self.callers.setdefault(site[-1], []).append(site[:-1])
        self.reads: dict[Object, list[tuple[Site, Node]]] = {}
        for site, node in self.flat.nodes.items():
            for location in self.aliases.locations(node.inputs[0]) if node.kind == "prim::GetAttr" else ():
                if isinstance(location.stored, Object):
                    self.reads.setdefault(location.stored, []).append((site, node))

    def receiver(self, call: Node, callers: Site) -> Object:
        """The module that a call runs on, provided that its state never changes."""
        module = self.aliases.stored_object(self.flat.values[*callers, call.inputs[0].id])
        if module is None:
            raise Unfoldable("It is not known which module is called.")
        for _, read in self.reads.get(module, ()):
            name = read.attributes["name"]
            writers = (
                () if name == "num_batches_tracked" else filter(self._really_writes, self.aliases.writers(read.output))
            )
            if changer := self.aliases.assigner(read) or next(iter(writers), None):
                raise Unfoldable(f"{label(changer)} may change {self.paths[module]}.{name}.")
        return module

    def _really_writes(self, node: Node) -> bool:
        return node.kind != "aten::batch_norm" or self.shapes.at(node, node.position_of("training")) is not False

    def operator(self, norm: Object, call: Site) -> Node:
        """The batch_norm that a call to this module runs."""
        for site, read in self.reads.get(norm, ()):
            if site[: len(call)] == call and read.attributes["name"] == "running_mean":
                for user in read.output.users:
                    if user.kind == "aten::batch_norm":
                        return user
        raise Unfoldable("The batch norm has no running statistics, so it uses those of each batch.")


def _called_class(call: Node, pattern: re.Pattern[str]) -> str | None:
    """The number of spatial axes, if this is a plain `forward` call on a class of that name."""
    if call.kind != "prim::CallMethod" or not re.fullmatch(r"forward\d*", call.attributes["name"]):
        return None
    match = pattern.fullmatch(types.demangle(str(call.inputs[0].type)))
    return match[1] if match and len(call.inputs) == 2 and isinstance(call.output.type, types.TensorType) else None


@rewrite("prim::CallMethod")
def fold_module_pair(node: Node, edit: Rewrite, calls: _Calls) -> Outcome:
    conv_call = node.inputs[1].node
    if len(conv_call.output.uses) > 1 or conv_call.block is not node.block:
        return Declined("The result of the convolution has another use, which needs it as it is.")
    try:
        folds = dict(_fold_instance(calls, conv_call, node, callers) for callers in calls.callers[node.output.id])
    except Unfoldable as reason:
        return Declined(str(reason))
    for conv, (_, new) in folds.items():
        edit.set_slots(conv, {"weight": new.weight, "bias": new.bias})
    edit.replace(node, edit.renew(conv_call.output))
    paths = [calls.paths[conv] for conv in folds]
    old, new = next(iter(folds.values()))
    return Applied(
        f"Folded the batch norm into {', '.join(paths)}. In eval mode it only scales and shifts each channel by "
        "constants, and this is the only call to the convolution, so its weights and bias can do the same.",
        BATCH_NORM_FORMULA,
        old.changes_to(new),
        title=f"batch norm · {', '.join(paths)}",
    )


def _fold_instance(
    calls: _Calls, conv_call: Node, norm_call: Node, callers: Site
) -> tuple[Object, tuple[Weights, Weights]]:
    conv, norm = calls.receiver(conv_call, callers), calls.receiver(norm_call, callers)
    if any(
        conv_call.id not in site
        for site, read in calls.reads.get(conv, ())
        if read.attributes["name"] in ("weight", "bias")
    ):
        raise Unfoldable(f"{calls.paths[conv]} is also used elsewhere, where it needs its weights as they are.")
    partners = {
        calls.receiver(norm_call, other)
        for other in calls.callers[norm_call.output.id]
        if calls.receiver(conv_call, other) is conv
    }
    if len(partners) > 1:
        raise Unfoldable(f"{calls.paths[conv]} is followed by different batch norms in different modules.")
    operator = calls.operator(norm, (*callers, norm_call.id))
    training, epsilon = (calls.shapes.at(operator, operator.position_of(name)) for name in ("training", "eps"))
    if training is not False or not isinstance(epsilon, float):
        raise Unfoldable("The batch norm may be training, and then it uses the statistics of each batch.")
    old = Weights(_tensor(conv, "weight"), conv.slots["bias"])
    if calls.shapes.tensor_at(operator, 0).rank != old.weight.rank:
        raise Unfoldable("The input may be unbatched, and then the batch norm does not act on the channels.")
    mean, variance = _tensor(norm, "running_mean"), _tensor(norm, "running_var")
    return conv, (
        old,
        with_batch_norm(old, Statistics(mean, variance, norm.slots.get("weight"), norm.slots.get("bias"), epsilon)),
    )


def _tensor(module: Object, name: str) -> Tensor:
    held: Any = module.slots.get(name)
    if not isinstance(held, Tensor):
        raise Unfoldable(f"The module has no {name}.")
    return held


def fold_conv_bn(driver: Driver) -> None:
    program = driver.program
    for name, objects in driver.logic(float_convolutions)(program).items():
        definition = program.classes[name]
        if not types.is_subtype(types.TENSOR, definition.attributes.get("bias", types.NONE)):
            driver.attempt(add_bias, program.graph.block.head, definition, objects)
    pairs = [
        node
        for graph in program.functions.values()
        for node in graph.walk()
        if (axes := _called_class(node, _BATCH_NORM)) and _called_class(node.inputs[1].node, _CONV) == axes
    ]
    if pairs:
        calls = _Calls(program)
        order = {id_: index for index, id_ in enumerate(calls.callers)}
        for node in sorted((node for node in pairs if node.output.id in order), key=lambda node: order[node.output.id]):
            driver.attempt(fold_module_pair, node, calls)
