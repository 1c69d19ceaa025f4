"""The two ends of a live graph in the reference's calling convention: its arguments, and its results and writes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from inspector.bridge.fx import examples
from inspector.bridge.fx.examples import UNKNOWN
from inspector.bridge.fx.importer import Importer
from inspector.bridge.fx.signature import RESULT, Argument, Fixed, Form, Input, Signature, Weight, Written
from inspector.bridge.fx.symbols import flat
from inspector.errors import InspectorError, counted
from inspector.formats.export.encoding import identifier
from inspector.formats.export.mutations import written_back
from inspector.formats.export.symbols import Symbols
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import TensorType, Type


def first_inputs(form: Form) -> Sequence[Input]:
    """An unlifted module records the constants that export specialized it to."""
    if form.signature.inputs is not None:
        return form.signature.inputs
    recorded = [examples.recorded_result(node) for node in form.placeholders]
    is_exported = form.signature.out_spec is not None
    only = [(each,) if is_exported and isinstance(each, int | float | str | None) else () for each in recorded]
    return [Argument(index, each) for index, each in enumerate(only)]


def later_inputs(form: Form, count: int, known: Mapping[str, Input]) -> Sequence[Input]:
    """Without a signature, a graph takes the `count` arguments in order, or fewer by the names that they had."""
    placeholders, inputs = form.placeholders, form.signature.inputs
    if inputs is None and len(placeholders) == count:
        inputs = [Argument(index) for index in range(count)]
    elif inputs is None:
        inputs = [known[node.target] for node in placeholders if node.target in known]
    if len(inputs) != len(placeholders) or any(isinstance(i, Argument) and i.index >= count for i in inputs):
        names = ", ".join(node.name for node in placeholders[:8])
        raise InspectorError(
            f"the graph now has {counted(len(placeholders), 'placeholder')} ({names}), and it is not known what each "
            f"stands for: the model takes {counted(count, 'argument')}"
        )
    return inputs


def add_arguments(
    importer: Importer, form: Form, inputs: Sequence[Input], samples: Sequence[Any] | None
) -> tuple[list[Any], bool]:
    """The symbol of each argument, and whether what the nodes record of their results holds for the samples."""
    pairs = zip(form.placeholders, inputs, strict=True)
    nodes = {each.index: (node, each) for node, each in pairs if isinstance(each, Argument)}
    count = max(nodes, default=-1) + 1
    if samples is not None and (len(samples) < count or (len(samples) > count and form.signature.inputs is None)):
        raise InspectorError(f"the model takes {counted(count, 'input')}, and not {len(samples)}")
    recorded = {index: examples.recorded_result(node) for index, (node, _) in nodes.items()}
    fits = samples is None or form.exported is not None or all(_fits(v, samples[i]) for i, v in recorded.items())
    editor, parameters = importer.editor, []
    for index in range(count if samples is None else len(samples)):
        node, argument = nodes.get(index, (None, Argument(index)))
        like = argument.only[0] if argument.only else recorded.get(index, UNKNOWN) if fits else UNKNOWN
        if like is UNKNOWN and samples is None:
            raise InspectorError("this FX graph does not record the types of its inputs, so it needs inputs to be read")
        like = samples[index] if like is UNKNOWN and samples is not None else like
        name = identifier(node.name) if node else f"argument_{index}"
        parameters.append(
            (editor.add_parameter(editor.program.graph.block, _type(importer, like), name), like, argument)
        )
    for parameter, _, argument in parameters:
        if argument.only:
            _require(importer, parameter, argument.only[0])
    if guards := getattr(form.exported, "_guards_code", None):
        saved = {"guards_code": guards, "graph_module": {"graph": {}}}
        editor.program.guards = Symbols(saved).guards(editor.program.arguments)
    return [_parts(importer, parameter, like) for parameter, like, _ in parameters], fits


def _fits(recorded: Any, sample: Any) -> bool:
    if not isinstance(recorded, torch.Tensor):
        return True
    if not isinstance(sample, torch.Tensor) or (recorded.dtype, recorded.dim()) != (sample.dtype, sample.dim()):
        return False
    return all(type(size) is not int or size == real for size, real in zip(recorded.shape, sample.shape, strict=True))


def _type(importer: Importer, like: Any) -> Type:
    if isinstance(like, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool):
        return examples.recorded_type(like)
    return types.unshaped(types.type_of(importer.exchange.ours(like)))


def _require(importer: Importer, parameter: Value, value: Any) -> None:
    """Export builds numbers and strings into the graph. As in PyTorch, a call with another one raises."""
    editor, graph = importer.editor, importer.editor.program.graph
    graph.defaults = {**graph.defaults, parameter.base_name: importer.exchange.ours(value)}
    if isinstance(value, int | float | str) and value == value:
        same = editor.insert("aten::eq", [parameter, importer.operands(value)]).output
        message = importer.operands(f"the program was exported for {parameter.base_name} = {value!r} alone")
        editor.insert("aten::_assert_scalar", [same, message])


def _parts(importer: Importer, value: Value, like: Any) -> Any:
    """A container is taken apart, as FX treats it."""
    if isinstance(like, dict):
        items = {key: importer.editor.call("aten::__getitem__", value, key).output for key in like}
        return {key: _parts(importer, item, like[key]) for key, item in items.items()}
    if isinstance(like, list | tuple):
        parts = [
            _parts(importer, *each) for each in zip(importer.builder.unpacked(value, len(like)), like, strict=True)
        ]
        return parts if isinstance(like, list) else tuple(parts)
    if isinstance(value.type, TensorType):
        importer.editor.set_type(value, examples.recorded_type(like))
    importer.describer.examples[value.id] = examples.example_of(like)
    return value


def input_symbol(importer: Importer, given: Input, arguments: Sequence[Any]) -> Any:
    if isinstance(given, Argument):
        return arguments[given.index]
    if isinstance(given, Weight):
        return importer.weights.symbol(given.tensor, given.path)
    if isinstance(given, Fixed):
        return importer.weights.symbol(given.value)
    tensor = arguments[given.index]
    size = importer.editor.insert("aten::size", [tensor, importer.operands(given.dimension)]).output
    example = importer.describer.example(tensor)
    importer.describer.examples[size.id] = UNKNOWN if example is UNKNOWN else example.sizes[given.dimension]
    return size


def add_results(importer: Importer, signature: Signature, returned: Any, placeholders: Sequence[Any]) -> None:
    """`placeholders` has the symbol of each, for the outputs that are written to one."""
    builder, block = importer.builder, importer.editor.program.graph.block
    if signature.outputs is not None:
        outputs = list(returned) if isinstance(returned, list | tuple) else [returned]
        if len(outputs) != len(signature.outputs):
            raise InspectorError(f"the graph has {len(outputs)} outputs, and its signature {len(signature.outputs)}")
        returned = written_back(
            builder,
            [
                (
                    builder.value(symbol),
                    builder.value(placeholders[role.position]) if isinstance(role, Written) else None,
                )
                for symbol, role in zip(outputs, signature.outputs, strict=True)
                if role is RESULT or isinstance(role, Written)
            ],
        )
        returned = tuple(returned)
    spec = signature.out_spec
    if spec is not None and spec.num_leaves == len(leaves := list(flat(returned))):
        returned = nested(spec, iter(leaves))
    is_spread = len(block.results) > 1 and isinstance(returned, tuple)
    importer.editor.set_results(block, list(map(builder.value, returned if is_spread else [returned])))


def nested(spec: Any, leaves: Iterator[Any]) -> Any:
    """A class of the user's becomes a tuple, as it does in a saved program."""
    if spec.is_leaf():
        return next(leaves)
    items = [nested(child, leaves) for child in (spec.children() if hasattr(spec, "children") else spec.children_specs)]
    kind = spec.type if isinstance(spec.type, type) else tuple  # For a named tuple it is the factory.
    keys = spec.context if issubclass(kind, dict) and isinstance(spec.context, list) else ()
    if len(keys) == len(items) and {type(key) for key in keys} in ({str}, {int}):
        return dict(zip(spec.context, items, strict=True))
    if hasattr(spec.context, "_fields"):
        return spec.context(*items)
    return items if issubclass(kind, list) else tuple(items)
