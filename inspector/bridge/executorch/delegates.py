"""A delegate as a `prim::Delegate` node, whose block holds the nodes that the back end took."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

from inspector.bridge.executorch.dialects import plain_graph
from inspector.bridge.fx.convention import input_symbol
from inspector.bridge.fx.importer import Importer, LiveBuilder
from inspector.bridge.fx.signature import RESULT, Written, form_of
from inspector.formats.export.building import Builder
from inspector.formats.export.higher_order import Call
from inspector.formats.export.mutations import written_back
from inspector.ir.graph import DELEGATE, Origin, Value


def is_delegate(node: Any) -> bool:
    return node.op == "call_function" and getattr(node.target, "__name__", "") == "executorch_call_delegate"


def lowered_module(module: Any, node: Any) -> Any:
    return module.get_submodule(node.args[0].target)


def read_delegate(builder: Builder, node: Any, arguments: Sequence[Any], _: Mapping[str, Any]) -> Any:
    assert isinstance(builder, LiveBuilder)
    importer = builder.importer
    lowered, *operands = arguments
    scopes = [
        importer.origins.of(each).scope for each in lowered.original_module.graph.nodes if each.op == "call_function"
    ]
    builder.editor.origin = Origin(_around(scopes))
    made = builder.editor.insert(DELEGATE, (), (), attributes={"backend": lowered.backend_id})
    results = tuple(Call(builder).around(made, [partial(_taken, importer, lowered)], builder.values(operands)))
    importer.describer.describe_known(node, results, operands)
    return results


def _around(scopes: Sequence[str]) -> str:
    """The innermost module that holds them all."""
    levels = zip(*(scope.split(".") for scope in scopes if scope), strict=False)
    return ".".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _taken(importer: Importer, lowered: Any, operands: Sequence[Value]) -> list[Value]:
    """The original program has weights of its own, which are those that the model had."""
    form, builder = form_of(lowered.original_module), importer.builder
    inputs = [builder.value(input_symbol(importer, each, operands)) for each in form.signature.inputs or ()]
    stand_in = SimpleNamespace(**dict(form.module.named_children()), graph=plain_graph(form.graph))
    outputs = zip(importer.inline(stand_in, inputs), form.signature.outputs or (), strict=True)
    return written_back(
        builder,
        [
            (value, inputs[role.position] if isinstance(role, Written) else None)
            for value, role in outputs
            if role is RESULT or isinstance(role, Written)
        ],
    )
