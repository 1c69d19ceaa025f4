"""`auto_functionalized`, as copies of what an operator writes to, and the operator on those."""

from collections.abc import Sequence
from typing import Any

from inspector.formats.export.building import Builder, Unexpandable
from inspector.ir.graph import Value
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import schema_named
from inspector.ir.types import ListType, members


def with_copies(builder: Builder, operator: Any, keywords: dict[str, Any]) -> Sequence[Value]:
    """The first version. The operator's results come first, or one None, and then each written argument."""
    copies = {formal.name: _copied(builder, keywords.get(formal.name)) for formal in _written(operator)}
    keywords.pop("_only_clone_these_tensors", None)
    return builder.values(builder.call(operator, (), keywords | copies), copies)


def with_copied_bases(builder: Builder, operator: Any, keywords: dict[str, Any]) -> Sequence[Value]:
    """The second version. Written arguments may share memory, so each is described as a view of one of some bases."""
    written = _written(operator)
    if any(f"_{formal.name}_dtype" in keywords for formal in written):
        raise Unexpandable(f"{operator.name} makes its `out` tensors here")
    keywords.pop("_only_clone_these_bases", None)
    bases = _copied(builder, keywords.pop("_all_bases", []))

    def view(prefix: str) -> Any:
        def taken(*names: str) -> list[Any]:
            return [keywords.pop(f"{prefix}_{name}") for name in names]

        (index,) = taken("base_index")
        if index is None:
            return None
        if f"{prefix}_storage_offset" in keywords:
            return _call(builder, "as_strided.default", bases[index], *taken("size", "stride", "storage_offset"))
        if f"{prefix}_slice_dim" in keywords:
            return _call(builder, "slice.Tensor", bases[index], *taken("slice_dim", "slice_start", "slice_end"))
        return _call(builder, "alias.default", bases[index]) if keywords.pop(f"{prefix}_alias", None) else bases[index]

    for formal in written:
        if not isinstance(members(formal.type)[0], ListType):
            keywords[formal.name] = view(f"_{formal.name}")
        else:
            length = keywords.pop(f"_{formal.name}_length")
            keywords[formal.name] = None if length is None else [view(f"_{formal.name}_{at}") for at in range(length)]
    return builder.values(builder.call(operator, (), keywords), bases)


def _written(operator: Any) -> list[Argument]:
    if not isinstance(operator, Schema):
        raise Unexpandable("the schema of the operator that it wraps is not known")
    return [formal for formal in operator.arguments if formal.is_written]


def _copied(builder: Builder, symbol: Any) -> Any:
    """`copy` keeps the strides and the offset, against which views are described. `clone` would not."""
    if isinstance(symbol, list | tuple):
        return [_copied(builder, item) for item in symbol]
    return None if symbol is None else _call(builder, "copy.default", symbol, symbol)


def _call(builder: Builder, name: str, *arguments: Any) -> Any:
    schema = schema_named(f"aten::{name}")
    assert schema is not None
    return builder.call(schema, arguments, {})
